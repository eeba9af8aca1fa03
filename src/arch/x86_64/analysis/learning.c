/*
 * Traces and threaded code run in the frame of whatever entered them, and never return by
 * themselves. Their caller is sought on the stack: the lowest return address whose call can have
 * led here and whose chain of callers holds. Old return addresses linger in unused slots, so rivals
 * are weighed, and a size counts only once other samples have found it too.
 */
#include "arch/x86_64/analysis/trial.h"
#include "arch/x86_64/registers.h"

enum {
    LARGEST_FRAME = 256 * 1024,
    FURTHEST_RIVAL = 8 * 1024,
    SAVED_REGISTER_SLOTS = 6,
    SAMPLES_FOR_HOSTED = 2,
    SAMPLES_FOR_BARE = 4,
    FAILURES_BEFORE_PAUSE = 16 /* from then on, only every such sample is searched */
};

enum evidence {
    EVIDENCE_BARE,    /* the call may lead anywhere */
    EVIDENCE_HOSTED,  /* its target builds a frame that fits here, and jumps away */
    EVIDENCE_GUESSED, /* the code itself suggests this size */
    EVIDENCE_EXACT,   /* the code from its target to the pc builds just this frame */
};

struct claim {
    struct jl_trial trial;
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

static uint32_t count_sample(const struct jl_question *question, uint64_t key, uint32_t size)
{
    uint64_t sample = question->analyser->trials->sample;
    struct sizes *sizes = jl_memo_get(question->analyser, JL_MEMO_SIZES, key, sizeof *sizes);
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

/* The caller's registers are where the host saved them. Nothing is known of the others. */
static const struct jl_rule *rule_for_size(struct jl_analyser *analyser, uint32_t size,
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
    return jl_keep_rule(analyser, &rule);
}

static void try_rule(const struct jl_question *question, const struct jl_rule *rule,
                     struct jl_trial *trial)
{
    if (jl_trial_begin(question, rule, trial))
        jl_trial_look_ahead(question, trial, true);
}

/* A caller that is found by rbp needs it back: from the top of the frame, or else untouched. */
static void try_places_of_rbp(const struct jl_question *question, const struct jl_rule *host,
                              struct claim *claim)
{
    for (int32_t slot = 0; slot <= SAVED_REGISTER_SLOTS; slot++) {
        struct jl_formula rbp = slot < SAVED_REGISTER_SLOTS
                                    ? jl_formula_slot(0, JL_BASE_CFA, -16 - 8 * slot)
                                    : jl_formula_sum(JL_X86_RBP, 0);
        struct jl_trial trial;
        if (!jl_trial_begin(question, rule_for_size(question->analyser, claim->size, host, &rbp),
                            &trial) ||
            !jl_register_known(&trial.caller.registers, JL_X86_RBP) ||
            trial.caller.registers.value[JL_X86_RBP] - jl_walk_sp(&trial.caller) > 1u << 23)
            continue;
        jl_trial_look_ahead(question, &trial, true);
        if (trial.verdict >= JL_VERDICT_PLAUSIBLE && trial.verdict > claim->trial.verdict) {
            claim->trial = trial;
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
static bool weigh(const struct jl_question *question, const struct jl_answer *answer, uint64_t word,
                  uint32_t size, struct claim *claim)
{
    struct jl_analyser *analyser = question->analyser;
    struct jl_pc pc = question->walk->registers.pc;
    const struct jl_call_site *site = jl_call_site_at(analyser, word);
    const struct jl_rule *host, *rule = NULL;
    enum jl_link link = jl_link_between(analyser, site, pc, &host);
    if (link == JL_LINK_REFUTED)
        return false;
    *claim = (struct claim){.size = size, .host_size = host ? jl_rule_frame_size(host) : 0};
    if (link == JL_LINK_REACHES && (rule = jl_rule_by_target(analyser, site->target, pc))) {
        if (!jl_trial_begin(question, rule, &claim->trial) ||
            jl_walk_sp(&claim->trial.caller) != jl_walk_sp(question->walk) + size)
            return false;
        claim->evidence = EVIDENCE_EXACT;
    } else if (host && claim->host_size <= size) {
        claim->evidence = EVIDENCE_HOSTED;
    } else {
        rule = guess_of_size(answer, size);
        if (size <= answer->used_stack && (size > 8 || !rule))
            return false;
        claim->evidence = rule ? EVIDENCE_GUESSED : EVIDENCE_BARE;
    }
    if (claim->evidence != EVIDENCE_HOSTED) {
        host = NULL;
        claim->host_size = 0;
    }
    try_rule(question, rule ? rule : rule_for_size(analyser, size, host, NULL), &claim->trial);
    if (claim->trial.verdict != JL_VERDICT_ROOTED && claim->evidence != EVIDENCE_EXACT)
        try_places_of_rbp(question, host, claim);
    return claim->trial.verdict != JL_VERDICT_REFUTED;
}

static bool is_ancestor(const struct claim *lowest, const struct claim *other)
{
    for (size_t i = 0; i < JL_COUNT_OF(lowest->trial.chain); i++)
        if (lowest->trial.chain[i] == jl_walk_sp(&other->trial.caller))
            return true;
    return false;
}

enum contest {
    LOWEST_STANDS,
    RIVAL_WINS,
    TIED
};

static enum contest compare_claims(const struct claim *lowest, const struct claim *rival)
{
    if (rival->trial.verdict < lowest->trial.verdict)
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

/* The size that the frame has if rbp points at its record, or 0 if no record is there. */
static uint32_t size_by_record(const struct jl_question *question)
{
    const struct jl_walk *walk = question->walk;
    uint64_t rbp = walk->registers.value[JL_X86_RBP], word;
    bool is_record = jl_register_known(&walk->registers, JL_X86_RBP) &&
                     rbp - jl_walk_sp(walk) < LARGEST_FRAME &&
                     jl_memory_word(walk->memory, rbp + 8, &word) &&
                     jl_stepper_may_return_to(question->analyser, walk->registers.pc, word);
    return is_record ? (uint32_t)(rbp + 16 - jl_walk_sp(walk)) : 0;
}

/*
 * An interpreter's handlers work in a frame that a distant prologue set up. A stub on the way to
 * such a prologue may read its caller's frame, but then its return address is on top of the stack.
 */
static bool try_frame_record(const struct jl_question *question, const struct jl_answer *answer,
                             struct jl_trial *trial)
{
    const struct jl_walk *walk = question->walk;
    uint64_t top;
    if (!answer->uses_rbp || !size_by_record(question) ||
        (!walk->registers.pc.is_return &&
         (!jl_memory_word(walk->memory, jl_walk_sp(walk), &top) ||
          jl_stepper_may_return_to(question->analyser, walk->registers.pc, top))))
        return false;
    struct jl_formula rbp = jl_formula_slot(0, JL_BASE_CFA, -16);
    struct jl_rule rule;
    jl_rule_copy(&rule, rule_for_size(question->analyser, 16, NULL, &rbp));
    rule.cfa.base = JL_X86_RBP;
    rule.flags = 0;
    rule.method = JL_BY_FRAME_POINTER;
    if (!jl_trial_begin(question, jl_keep_rule(question->analyser, &rule), trial))
        return false;
    if (jl_stepper_is_looking_ahead(question->analyser))
        return true; /* the outer look-ahead is its test */
    jl_trial_look_ahead(question, trial, true);
    return trial->verdict >= JL_VERDICT_PLAUSIBLE;
}

static enum jl_ending find_claim(const struct jl_question *question, const struct jl_answer *answer,
                                 struct claim *best)
{
    struct jl_walk *walk = question->walk;
    uint64_t sp = jl_walk_sp(walk), word;
    /* A frame record that rbp points at is live, so the caller is there at the latest. */
    uint32_t limit = LARGEST_FRAME, by_record = size_by_record(question);
    bool is_found = false, is_tied = false;
    for (uint32_t size = 8; size <= limit && (!by_record || size <= by_record); size += 8) {
        struct claim claim;
        if (!jl_memory_word(walk->memory, sp + size - 8, &word))
            break;
        if (!weigh(question, answer, word, size, &claim))
            continue;
        enum contest contest = is_found ? compare_claims(best, &claim) : RIVAL_WINS;
        is_tied = contest == TIED || (is_tied && contest == LOWEST_STANDS);
        if (contest != RIVAL_WINS)
            continue;
        *best = claim;
        is_found = true;
        uint64_t end = JL_MAX(claim.trial.chain[0], claim.trial.chain[1]);
        limit = size + (uint32_t)JL_MIN(end - (sp + size), FURTHEST_RIVAL);
        if (claim.evidence == EVIDENCE_EXACT)
            break;
    }
    return is_found && !is_tied ? JL_STEPPED : JL_END_NO_RULE;
}

static bool is_convincing(const struct jl_question *question, const struct jl_answer *answer,
                          const struct claim *claim)
{
    if (claim->evidence == EVIDENCE_EXACT)
        return true;
    /* Any old return address into such code would find a chain, by learning a size of its own. */
    if (claim->trial.verdict < JL_VERDICT_PLAUSIBLE ||
        (claim->trial.rests_on_learning && claim->evidence == EVIDENCE_BARE))
        return false;
    if (claim->evidence == EVIDENCE_GUESSED)
        return true;
    if (claim->evidence == EVIDENCE_BARE && jl_answer_trust(answer) >= JL_TRUST_LIKELY)
        return false; /* the code has a frame of its own, and it is not this one */
    uint32_t needed = claim->evidence == EVIDENCE_HOSTED ? SAMPLES_FOR_HOSTED : SAMPLES_FOR_BARE;
    if (jl_stepper_is_looking_ahead(question->analyser))
        return true;
    uint64_t pc = question->walk->registers.pc.address;
    uint32_t in_page = count_sample(question, pc - pc % JL_CODE_PAGE, claim->size);
    uint32_t under_call =
        count_sample(question, claim->trial.caller.registers.pc.address, claim->size);
    return in_page >= needed || under_call >= needed;
}

enum jl_ending jl_step_by_learning(const struct jl_question *question,
                                   const struct jl_answer *answer, struct jl_history *history,
                                   bool may_search)
{
    bool is_real_walk = !jl_stepper_is_looking_ahead(question->analyser);
    if (is_real_walk && ++history->failures > FAILURES_BEFORE_PAUSE &&
        history->failures % FAILURES_BEFORE_PAUSE != 0)
        return JL_END_NO_RULE;
    struct claim claim;
    if (!try_frame_record(question, answer, &claim.trial) &&
        (!may_search || find_claim(question, answer, &claim) != JL_STEPPED ||
         !is_convincing(question, answer, &claim)))
        return JL_END_NO_RULE;
    if (is_real_walk)
        jl_history_confirm(history, claim.trial.rule);
    return jl_trial_accept(question, &claim.trial);
}
