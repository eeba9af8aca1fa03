#include "arch/x86_64/analysis/learning.h"

#include "arch/x86_64/analysis/derive.h"

enum {
    LARGEST_FRAME = 256 * 1024,
    FURTHEST_RIVAL = 8 * 1024,
    SAVED_REGISTER_SLOTS = 6,
    SAMPLES_FOR_HOSTED = 2,
    SAMPLES_FOR_BARE = 4
};

enum evidence {
    EVIDENCE_BARE,    /* the call may lead anywhere */
    EVIDENCE_HOSTED,  /* its target builds a frame that fits here, and jumps away */
    EVIDENCE_GUESSED, /* the code itself suggests this size */
    EVIDENCE_EXACT,   /* the code from its target to the pc builds just this frame */
};

/* A word of the stack, taken for the return address. */
struct return_candidate {
    struct jl_lookahead step;
    enum evidence evidence;
    uint32_t size;      /* of the frame, with the return address */
    uint32_t host_size; /* or 0 */
};

/* The sizes that samples in one page of code, or under one call, have found. */
struct sizes {
    struct size_count {
        uint32_t size, samples;
        uint64_t last_sample;
    } counts[8];
};

static uint32_t count_sample(const struct jl_step_request *request, uint64_t key, uint32_t size)
{
    uint64_t sample = jl_lookahead_sample(request->pool);
    struct sizes *sizes = jl_cache_get(request->calls->cache, JL_CACHED_FRAME_SIZES,
                                       (struct jl_pc){key}, sizeof *sizes);
    struct size_count *count = sizes->counts;
    for (size_t i = 1; i < JL_COUNT_OF(sizes->counts) && count->size != size; i++)
        if (sizes->counts[i].size == size || sizes->counts[i].last_sample < count->last_sample)
            count = &sizes->counts[i];
    if (count->size != size)
        *count = (struct size_count){size};
    count->samples += count->last_sample != sample;
    count->last_sample = sample;
    return count->samples;
}

/* The caller's registers are where the host saved them. Its other registers are unknown. */
static const struct jl_rule *rule_for_size(const struct jl_step_request *request, uint32_t size,
                                           const struct jl_rule *host, const struct jl_formula *rbp)
{
    const struct jl_cpu *cpu = jl_cpu_for(JL_ARCH_X86_64);
    struct jl_rule rule;
    jl_rule_at_entry(cpu, &rule);
    rule.method = JL_BY_LEARNED_SIZE;
    rule.cfa.offset[0] = (int32_t)size;
    for (unsigned number = 0; number < JL_X86_GENERAL_COUNT; number++) {
        if (!jl_is_callee_saved(number))
            continue;
        struct jl_formula save = jl_formula_sum(JL_BASE_UNKNOWN, 0);
        for (size_t i = 0; host && i < host->save_count; i++)
            if (host->saves[i].target == number && host->saves[i].base == JL_BASE_CFA)
                save = host->saves[i];
        if (number == JL_X86_RBP && rbp)
            save = *rbp;
        save.target = (uint8_t)number;
        rule.saves[rule.save_count++] = save;
    }
    return jl_rule_keep(jl_cache_rules(request->calls->cache), &rule);
}

static void try_rule(const struct jl_step_request *request, const struct jl_rule *rule,
                     struct jl_lookahead *step)
{
    if (jl_lookahead_begin(request, rule, step))
        jl_lookahead_run(request, step, true);
}

/* A caller that is found by rbp needs it back: from the top of the frame, or else untouched. */
static void try_places_of_rbp(const struct jl_step_request *request, const struct jl_rule *host,
                              struct return_candidate *candidate)
{
    for (int32_t slot = 0; slot <= SAVED_REGISTER_SLOTS; slot++) {
        struct jl_formula rbp = slot < SAVED_REGISTER_SLOTS
                                    ? jl_formula_slot(0, JL_BASE_CFA, -16 - 8 * slot)
                                    : jl_formula_sum(JL_X86_RBP, 0);
        struct jl_lookahead step;
        if (!jl_lookahead_begin(request, rule_for_size(request, candidate->size, host, &rbp),
                                &step) ||
            !jl_register_known(&step.caller.registers, JL_X86_RBP) ||
            step.caller.registers.value[JL_X86_RBP] - jl_walk_sp(&step.caller) > 1u << 23)
            continue;
        jl_lookahead_run(request, &step, true);
        if (step.verdict >= JL_VERDICT_PLAUSIBLE && step.verdict > candidate->step.verdict) {
            candidate->step = step;
            return;
        }
    }
}

static const struct jl_rule *guess_of_size(const struct jl_answer *answer, uint32_t size)
{
    for (size_t i = 0; i < answer->count; i++)
        if (jl_rule_frame_size(answer->candidates[i].rule) == size)
            return answer->candidates[i].rule;
    return NULL;
}

/* Weighs the word that would be the return address of a frame of this size. */
static bool weigh(const struct jl_step_request *request, const struct jl_answer *answer,
                  uint64_t word, uint32_t size, struct return_candidate *candidate)
{
    struct jl_pc pc = request->walk->registers.pc;
    const struct jl_call_site *site =
        jl_call_site_at(request->calls->decoder, request->calls->cache, word);
    const struct jl_rule *host, *rule = NULL;
    enum jl_link link = jl_link_between(request->calls, site, pc, &host);
    if (link == JL_LINK_REFUTED)
        return false;
    *candidate =
        (struct return_candidate){.size = size, .host_size = host ? jl_rule_frame_size(host) : 0};
    if (link == JL_LINK_REACHES && (rule = jl_rule_by_target(request->calls, site->target, pc))) {
        if (!jl_lookahead_begin(request, rule, &candidate->step) ||
            jl_walk_sp(&candidate->step.caller) != jl_walk_sp(request->walk) + size)
            return false;
        candidate->evidence = EVIDENCE_EXACT;
    } else if (host && candidate->host_size <= size) {
        candidate->evidence = EVIDENCE_HOSTED;
    } else {
        rule = guess_of_size(answer, size);
        if (size <= answer->used_stack && (size > 8 || !rule))
            return false;
        candidate->evidence = rule ? EVIDENCE_GUESSED : EVIDENCE_BARE;
    }
    if (candidate->evidence != EVIDENCE_HOSTED) {
        host = NULL;
        candidate->host_size = 0;
    }
    try_rule(request, rule ? rule : rule_for_size(request, size, host, NULL), &candidate->step);
    if (candidate->step.verdict != JL_VERDICT_ROOTED && candidate->evidence != EVIDENCE_EXACT)
        try_places_of_rbp(request, host, candidate);
    return candidate->step.verdict != JL_VERDICT_REFUTED;
}

static bool is_ancestor(const struct return_candidate *lowest, const struct return_candidate *other)
{
    for (size_t i = 0; i < JL_COUNT_OF(lowest->step.chain); i++)
        if (lowest->step.chain[i] == jl_walk_sp(&other->step.caller))
            return true;
    return false;
}

enum ranking {
    LOWEST_STANDS,
    RIVAL_WINS,
    TIED
};

static enum ranking compare_candidates(const struct return_candidate *lowest,
                                       const struct return_candidate *rival)
{
    if (rival->step.verdict < lowest->step.verdict)
        return LOWEST_STANDS;
    /* What lies within a frame that the rival's callee is known to build is an old value. */
    bool is_inside_host = rival->host_size && rival->size - rival->host_size < lowest->size;
    if (rival->evidence == EVIDENCE_EXACT)
        return RIVAL_WINS;
    if (is_inside_host)
        return lowest->evidence == EVIDENCE_HOSTED ? TIED : RIVAL_WINS;
    if (is_ancestor(lowest, rival))
        return rival->evidence == EVIDENCE_GUESSED && lowest->evidence == EVIDENCE_BARE
                   ? TIED
                   : LOWEST_STANDS;
    return lowest->evidence > rival->evidence ? LOWEST_STANDS : TIED;
}

/* What rbp points at, taken for a frame record. */
struct frame_record {
    uint32_t size; /* of the frame that it would end; 0 if rbp points at nothing on the stack */
    uint64_t return_address;
    bool is_linked; /* its rbp is a little further up the stack */
};

static struct frame_record record_at_rbp(const struct jl_walk *walk)
{
    uint64_t rbp = walk->registers.value[JL_X86_RBP], outer, word;
    if (!jl_register_known(&walk->registers, JL_X86_RBP) ||
        rbp - jl_walk_sp(walk) >= LARGEST_FRAME || !jl_memory_word(walk->memory, rbp + 8, &word))
        return (struct frame_record){0};
    bool is_linked =
        jl_memory_word(walk->memory, rbp, &outer) && outer > rbp && outer - rbp < LARGEST_FRAME;
    return (struct frame_record){(uint32_t)(rbp + 16 - jl_walk_sp(walk)), word, is_linked};
}

static bool holds_caller(const struct jl_step_request *request, struct frame_record record)
{
    return record.size &&
           jl_may_return_to(request->calls, request->walk->registers.pc, record.return_address);
}

/*
 * The size of the frame at the most, or 0. A linked record need only lead to code: where code comes
 * and goes, what we know of the call may be wrong, and passing over it would leave a caller out.
 */
static uint32_t size_by_record(const struct jl_step_request *request)
{
    struct frame_record record = record_at_rbp(request->walk);
    bool is_likely = record.is_linked && jl_source_may_be_code(request->calls->decoder->source,
                                                               record.return_address - 1);
    return is_likely || holds_caller(request, record) ? record.size : 0;
}

/*
 * An interpreter's handlers work in a frame that a distant prologue set up. A stub on the way to
 * such a prologue may read its caller's frame, but then its return address is on top of the stack.
 */
static bool try_frame_record(const struct jl_step_request *request, const struct jl_answer *answer,
                             struct jl_lookahead *step)
{
    const struct jl_walk *walk = request->walk;
    uint64_t top;
    if (!answer->uses_fp || !holds_caller(request, record_at_rbp(walk)) ||
        (!walk->registers.pc.is_return &&
         (!jl_memory_word(walk->memory, jl_walk_sp(walk), &top) ||
          jl_may_return_to(request->calls, walk->registers.pc, top))))
        return false;
    struct jl_formula rbp = jl_formula_slot(0, JL_BASE_CFA, -16);
    struct jl_rule rule;
    jl_rule_copy(&rule, rule_for_size(request, 16, NULL, &rbp));
    rule.cfa.base = JL_X86_RBP;
    rule.flags = 0;
    rule.method = JL_BY_FRAME_POINTER;
    if (!jl_lookahead_begin(request, jl_rule_keep(jl_cache_rules(request->calls->cache), &rule),
                            step))
        return false;
    if (jl_lookahead_is_running(request->pool))
        return true; /* the outer look-ahead is its test */
    jl_lookahead_run(request, step, true);
    return step->verdict >= JL_VERDICT_PLAUSIBLE;
}

static bool scan_stack(const struct jl_step_request *request, const struct jl_answer *answer,
                       struct return_candidate *best)
{
    struct jl_walk *walk = request->walk;
    uint64_t sp = jl_walk_sp(walk), word;
    /* A frame record that rbp points at is live, so the caller is there at the latest. */
    uint32_t limit = LARGEST_FRAME, by_record = size_by_record(request);
    bool is_found = false, is_tied = false;
    for (uint32_t size = 8; size <= limit && (!by_record || size <= by_record); size += 8) {
        struct return_candidate candidate;
        if (!jl_memory_word(walk->memory, sp + size - 8, &word))
            break;
        if (!weigh(request, answer, word, size, &candidate))
            continue;
        enum ranking ranking = is_found ? compare_candidates(best, &candidate) : RIVAL_WINS;
        is_tied = ranking == TIED || (is_tied && ranking == LOWEST_STANDS);
        if (ranking != RIVAL_WINS)
            continue;
        *best = candidate;
        is_found = true;
        uint64_t end = JL_MAX(candidate.step.chain[0], candidate.step.chain[1]);
        limit = size + (uint32_t)JL_MIN(end - (sp + size), FURTHEST_RIVAL);
        if (candidate.evidence == EVIDENCE_EXACT)
            break;
    }
    return is_found && !is_tied;
}

static bool is_convincing(const struct jl_step_request *request, const struct jl_answer *answer,
                          const struct return_candidate *candidate)
{
    if (candidate->evidence == EVIDENCE_EXACT)
        return true;
    /* Any old return address into such code would find a chain, by learning a size of its own. */
    if (candidate->step.verdict < JL_VERDICT_PLAUSIBLE ||
        (candidate->step.rests_on_learning && candidate->evidence == EVIDENCE_BARE))
        return false;
    if (candidate->evidence == EVIDENCE_GUESSED)
        return true;
    if (candidate->evidence == EVIDENCE_BARE && jl_answer_trust(answer) >= JL_TRUST_LIKELY)
        return false; /* the code has a frame of its own, and it is not this one */
    uint32_t needed =
        candidate->evidence == EVIDENCE_HOSTED ? SAMPLES_FOR_HOSTED : SAMPLES_FOR_BARE;
    if (jl_lookahead_is_running(request->pool))
        return true;
    uint64_t pc = request->walk->registers.pc.address;
    uint32_t in_page = count_sample(request, pc - pc % JL_CACHE_PAGE, candidate->size);
    uint32_t under_call =
        count_sample(request, candidate->step.caller.registers.pc.address, candidate->size);
    return in_page >= needed || under_call >= needed;
}

bool jl_learn_caller(const struct jl_step_request *request, const struct jl_answer *answer,
                     bool may_scan, struct jl_lookahead *found)
{
    if (try_frame_record(request, answer, found))
        return true;
    struct return_candidate best = {0};
    if (!may_scan || !scan_stack(request, answer, &best) || !is_convincing(request, answer, &best))
        return false;
    *found = best.step;
    return true;
}
