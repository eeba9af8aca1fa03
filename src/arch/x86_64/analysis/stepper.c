#include "arch/x86_64/analysis/stepper.h"

#include "arch/x86_64/analysis/derive.h"
#include "arch/x86_64/analysis/learning.h"

enum {
    WORK_PER_SAMPLE = 600, /* instructions: a ceiling, far above what a warm cache needs */
    ENOUGH_CONFIRMATIONS = 3,
    RECHECK_PERIOD = 64,
    FAILURES_BEFORE_PAUSE = 16 /* from then on, learning is tried only on every such sample */
};

/* What happened at one pc in earlier samples. */
struct step_history {
    const struct jl_rule *rule; /* the rule that was last found right */
    uint32_t confirmations;     /* samples in a row in which a look-ahead bore that rule out */
    uint32_t uses, failures;
    bool has_varied; /* so every sample is checked afresh */
};

static void confirm(struct step_history *history, const struct jl_rule *rule)
{
    if (history->rule && !jl_rules_agree(history->rule, rule))
        history->has_varied = true;
    history->confirmations = history->rule == rule ? history->confirmations + 1 : 1;
    history->rule = rule;
    history->failures = 0;
}

void jl_stepper_begin_sample(struct jl_analyser *analyser)
{
    jl_lookahead_begin_sample(jl_analyser_lookaheads(analyser));
    jl_analyser_grant(analyser, WORK_PER_SAMPLE);
}

const struct jl_rule *jl_stepper_settled_rule(const struct jl_analyser *analyser)
{
    return jl_lookahead_settled_rule(jl_analyser_lookaheads(analyser));
}

bool jl_stepper_has_code(struct jl_analyser *analyser, struct jl_pc pc)
{
    return jl_analyser_has_code(analyser, pc);
}

bool jl_stepper_may_return_to(struct jl_analyser *analyser, struct jl_pc pc, uint64_t word)
{
    return jl_may_return_to(jl_analyser_calls(analyser), pc, word);
}

static enum jl_link link_of(const struct jl_step_request *request, const struct jl_lookahead *step)
{
    const struct jl_rule *host;
    return jl_link_between(request->calls, step->site, request->walk->registers.pc, &host);
}

static bool lacks_memory(enum jl_ending ending)
{
    return ending == JL_END_COPY_RAN_OUT || ending == JL_END_OTHER_STACK ||
           ending == JL_END_NO_STACK;
}

static enum jl_ending give_up(const struct jl_step_request *request,
                              const struct jl_lookahead *step)
{
    request->walk->missing_address = step->caller.missing_address;
    return step->ending == JL_STEPPED ? JL_END_CHECK_FAILED : step->ending;
}

/* Begins a look-ahead, by way of rsp if the rule needs a register that is lost. */
static bool begin_either_way(struct jl_analyser *analyser, const struct jl_step_request *request,
                             const struct jl_rule *rule, struct jl_lookahead *step)
{
    if (jl_lookahead_begin(request, rule, step))
        return true;
    if (step->ending != JL_END_NO_RULE)
        return false;
    rule = jl_analyser_rule_by_rsp(analyser, request->walk->registers.pc);
    return rule && jl_lookahead_begin(request, rule, step);
}

static bool may_be_newer_than_sample(const struct jl_step_request *request)
{
    const struct jl_code_source *source = request->calls->decoder->source;
    return source->may_be_newer &&
           source->may_be_newer(source->context, jl_pc_for_lookup(request->walk->registers.pc));
}

/* A rule is only as certain as the bytes that it came from. */
static enum jl_ending step_if_stack_agrees(const struct jl_step_request *request,
                                           struct jl_lookahead *step)
{
    if (link_of(request, step) == JL_LINK_REFUTED)
        return JL_END_CHECK_FAILED;
    if (jl_lookahead_is_running(request->pool))
        return jl_lookahead_accept(request, step); /* the outer look-ahead is its test */
    jl_lookahead_run(request, step, true);
    return step->verdict == JL_VERDICT_REFUTED ? JL_END_CHECK_FAILED
                                               : jl_lookahead_accept(request, step);
}

/* Runtimes replace return addresses, so one that follows no call stands if it leads to a root. */
static enum jl_ending step_by_certain_rule(struct jl_analyser *analyser,
                                           const struct jl_step_request *request,
                                           const struct jl_rule *rule)
{
    struct jl_lookahead step;
    if (!begin_either_way(analyser, request, rule, &step))
        return give_up(request, &step);
    if (step.site->kind != JL_SITE_NO_CALL)
        return may_be_newer_than_sample(request) ? step_if_stack_agrees(request, &step)
                                                 : jl_lookahead_settle(request, &step);
    jl_lookahead_run(request, &step, false);
    return step.verdict == JL_VERDICT_ROOTED ? jl_lookahead_accept(request, &step)
                                             : JL_END_CHECK_FAILED;
}

static bool step_as_before(const struct jl_step_request *request, struct step_history *history)
{
    struct jl_lookahead step;
    if (history->confirmations < ENOUGH_CONFIRMATIONS || history->has_varied ||
        ++history->uses % RECHECK_PERIOD == 0 ||
        !jl_lookahead_begin(request, history->rule, &step) ||
        link_of(request, &step) == JL_LINK_REFUTED)
        return false;
    jl_lookahead_settle(request, &step);
    return true;
}

/* The candidates that pass the checks which need no look-ahead, each leading somewhere else. */
struct shortlist {
    struct jl_lookahead steps[JL_MAX_CANDIDATES];
    enum jl_link links[JL_MAX_CANDIDATES];
    size_t count;
    enum jl_trust trust;
    enum jl_ending ending; /* why the most trusted candidate failed, if it did */
};

/* Where a step read its return address, or 0 if that was not one plain load. */
static uint64_t return_slot(const struct jl_step_request *request, const struct jl_lookahead *step)
{
    const struct jl_formula *formula = &step->rule->return_address;
    if (formula->loads != 1 || formula->base > JL_BASE_CFA)
        return 0;
    uint64_t base = formula->base == JL_BASE_CFA ? jl_walk_sp(&step->caller)
                                                 : request->walk->registers.value[formula->base];
    return base + (uint64_t)(int64_t)formula->offset[0];
}

/*
 * Of two steps that find the same caller, the one that knows more of its registers is kept. If
 * they differ in rsp alone, one has already dropped the arguments, which the caller has yet to see.
 */
static void add_to_shortlist(const struct jl_step_request *request, struct shortlist *list,
                             const struct jl_lookahead *step)
{
    const struct jl_registers *found = &step->caller.registers;
    uint64_t sp = jl_walk_sp(&step->caller), slot = return_slot(request, step);
    for (size_t i = 0; i < list->count; i++) {
        const struct jl_walk *known = &list->steps[i].caller;
        bool is_same_sp = jl_walk_sp(known) == sp;
        if (known->registers.pc.address != found->pc.address ||
            (!is_same_sp && (!slot || slot != return_slot(request, &list->steps[i]))))
            continue;
        if (is_same_sp ? found->known & ~known->registers.known : sp == slot + sizeof slot)
            list->steps[i] = *step;
        return;
    }
    list->count++;
}

/* A guessed frame size has to hold its own against the rest of the stack, so learning judges it. */
static void gather(struct jl_analyser *analyser, const struct jl_step_request *request,
                   const struct jl_answer *answer, enum jl_trust trust, struct shortlist *list)
{
    list->count = 0;
    list->trust = trust;
    for (size_t i = 0; i < answer->count; i++) {
        const struct jl_candidate *candidate = &answer->candidates[i];
        struct jl_lookahead *step = &list->steps[list->count];
        if (candidate->trust != trust ||
            (trust == JL_TRUST_GUESS && jl_rule_frame_size(candidate->rule)))
            continue;
        if (!begin_either_way(analyser, request, candidate->rule, step)) {
            if (i == 0 && trust == JL_TRUST_LIKELY)
                list->ending = give_up(request, step);
            continue;
        }
        list->links[list->count] = link_of(request, step);
        if (list->links[list->count] != JL_LINK_REFUTED)
            add_to_shortlist(request, list, step);
        else if (i == 0 && trust == JL_TRUST_LIKELY)
            list->ending = JL_END_CHECK_FAILED;
    }
}

/* Code that handles an error may return from its caller too. That path shows an ancestor. */
static bool is_ancestor_of_rival(const struct shortlist *list, const struct jl_lookahead *step)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->steps[i].verdict >= JL_VERDICT_PLAUSIBLE &&
            list->steps[i].chain[0] == jl_walk_sp(&step->caller))
            return true;
    return false;
}

/* The best step. NULL if none survives, or if two do equally well, which `is_tie` tells. */
static const struct jl_lookahead *choose(const struct jl_step_request *request,
                                         struct shortlist *list, bool *is_tie)
{
    const struct jl_lookahead *best = NULL;
    unsigned best_grade = 0;
    for (size_t i = 0; i < list->count; i++)
        jl_lookahead_run(request, &list->steps[i], list->count > 1);
    for (size_t i = 0; i < list->count; i++) {
        const struct jl_lookahead *step = &list->steps[i];
        bool is_reached = list->links[i] == JL_LINK_REACHES;
        if (list->trust == JL_TRUST_LIKELY && !is_reached && is_ancestor_of_rival(list, step))
            continue;
        unsigned grade = step->verdict == JL_VERDICT_REFUTED && !is_reached
                             ? 0
                             : 1 + step->verdict + (is_reached ? JL_VERDICT_ROOTED : 0);
        if (grade > best_grade)
            best = step;
        if (grade > 0 && grade >= best_grade)
            *is_tie = grade == best_grade;
        best_grade = JL_MAX(best_grade, grade);
    }
    return *is_tie ? NULL : best;
}

static enum jl_ending step_by_candidates(struct jl_analyser *analyser,
                                         const struct jl_step_request *request,
                                         const struct jl_answer *answer,
                                         struct step_history *history, bool *is_tie)
{
    struct shortlist list;
    list.ending = JL_END_NO_RULE;
    for (enum jl_trust trust = JL_TRUST_LIKELY; trust >= JL_TRUST_GUESS; trust--) {
        gather(analyser, request, answer, trust, &list);
        if (list.count == 1 && jl_lookahead_is_running(request->pool))
            return jl_lookahead_accept(request, list.steps); /* the outer look-ahead tests it */
        const struct jl_lookahead *best = choose(request, &list, is_tie);
        if (*is_tie)
            return JL_END_NO_RULE;
        if (best && best->verdict >= JL_VERDICT_PLAUSIBLE)
            confirm(history, best->rule);
        if (best)
            return jl_lookahead_accept(request, best);
        if (lacks_memory(list.ending))
            return list.ending;
    }
    return list.ending;
}

static bool step_as_offered(const struct jl_step_request *request, const struct jl_rule *offered)
{
    struct jl_lookahead step;
    if (!offered || !jl_lookahead_begin(request, offered, &step) ||
        (step.site->kind == JL_SITE_NO_CALL && !(offered->flags & JL_RULE_SIGNAL)))
        return false;
    if (request->walk->registers.pc.is_return)
        jl_lookahead_settle(request, &step);
    else
        jl_lookahead_accept(request, &step);
    return true;
}

static bool step_by_learning(const struct jl_step_request *request, const struct jl_answer *answer,
                             struct step_history *history, bool may_scan)
{
    bool is_real_walk = !jl_lookahead_is_running(request->pool);
    if (is_real_walk && ++history->failures > FAILURES_BEFORE_PAUSE &&
        history->failures % FAILURES_BEFORE_PAUSE != 0)
        return false;
    struct jl_lookahead step;
    if (!jl_learn_caller(request, answer, may_scan, &step))
        return false;
    if (is_real_walk)
        confirm(history, step.rule);
    jl_lookahead_accept(request, &step);
    return true;
}

/* A frame record that is built for a callee holds an old return address until completed. */
static bool may_be_building_record(struct jl_analyser *analyser,
                                   const struct jl_step_request *request)
{
    const struct jl_registers *registers = &request->walk->registers;
    return jl_analyser_saw_adoption(analyser) && !registers->pc.is_return &&
           registers->value[JL_X86_RBP] == registers->value[JL_X86_RSP];
}

static const struct jl_answer *answer_to(struct jl_analyser *analyser,
                                         const struct jl_step_request *request)
{
    const struct jl_walk *walk = request->walk;
    return jl_analyser_answer(analyser, walk->registers.pc,
                              walk->count > 1 ? &walk->frames[walk->count - 2].pc : NULL);
}

/*
 * On a moved stack the caller is at no fixed distance from rsp. What lies there is left over from
 * earlier use, and may well lead to a root.
 */
static struct jl_answer without_frame_sizes(const struct jl_answer *answer)
{
    struct jl_answer rest = *answer;
    rest.count = 0;
    for (size_t i = 0; i < answer->count; i++)
        if (!jl_rule_frame_size(answer->candidates[i].rule))
            rest.candidates[rest.count++] = answer->candidates[i];
    return rest;
}

static enum jl_ending step_by_inference(struct jl_analyser *analyser,
                                        const struct jl_step_request *request,
                                        const struct jl_rule *offered)
{
    struct jl_decoder *decoder = request->calls->decoder;
    struct jl_pc pc = request->walk->registers.pc;
    const struct jl_answer *answer = answer_to(analyser, request);
    /* The second half of a context switch does return through the stack that it moved to. */
    bool is_returning = !pc.is_return && jl_answer_trust(answer) == JL_TRUST_CERTAIN;
    bool has_moved = !is_returning && (answer->count || jl_decoder_has_budget(decoder)) &&
                     jl_is_on_moved_stack(analyser, pc);
    struct jl_answer filtered;
    if (has_moved) {
        if (pc.is_return && jl_ends_thread(decoder, pc.address))
            return JL_END_ROOT;
        filtered = without_frame_sizes(answer);
        answer = &filtered;
    }
    if (jl_answer_trust(answer) == JL_TRUST_CERTAIN) {
        enum jl_ending ending = step_by_certain_rule(analyser, request, answer->candidates[0].rule);
        return ending != JL_STEPPED && step_as_offered(request, offered) ? JL_STEPPED : ending;
    }
    if (may_be_building_record(analyser, request))
        return JL_END_NO_RULE;
    /* A sample of older code at this address must not shape the history of the new code. */
    struct step_history unsaved = {0}, *history = &unsaved;
    if (!may_be_newer_than_sample(request))
        history = jl_cache_get(request->calls->cache, JL_CACHED_HISTORY, pc, sizeof *history);
    if (step_as_before(request, history))
        return JL_STEPPED;
    bool is_tie = false;
    enum jl_ending ending = step_by_candidates(analyser, request, answer, history, &is_tie);
    if (ending == JL_STEPPED || step_as_offered(request, offered))
        return JL_STEPPED;
    if (is_tie || lacks_memory(ending) || (!has_moved && !jl_decoder_has_budget(decoder)))
        return ending;
    if (step_by_learning(request, answer, history, !has_moved))
        return JL_STEPPED;
    return has_moved ? JL_END_STACK_SWITCH : ending;
}

enum jl_ending jl_stepper_step_past_root(struct jl_analyser *analyser, struct jl_walk *walk,
                                         const struct jl_walk_callbacks *callbacks)
{
    struct jl_step_request request = {walk, callbacks, jl_analyser_calls(analyser),
                                      jl_analyser_lookaheads(analyser)};
    if (jl_is_on_moved_stack(analyser, walk->registers.pc))
        return step_by_inference(analyser, &request, NULL);
    const struct jl_rule *rule = jl_answer_rule(answer_to(analyser, &request));
    struct jl_lookahead step;
    if (!rule || !begin_either_way(analyser, &request, rule, &step) ||
        link_of(&request, &step) == JL_LINK_REFUTED)
        return JL_END_ROOT;
    return jl_lookahead_accept(&request, &step);
}

bool jl_stepper_follows_call(struct jl_analyser *analyser, uint64_t address)
{
    const struct jl_call_checker *calls = jl_analyser_calls(analyser);
    return jl_call_site_at(calls->decoder, calls->cache, address)->kind == JL_SITE_CALL;
}

enum jl_ending jl_stepper_step(struct jl_analyser *analyser, struct jl_walk *walk,
                               const struct jl_walk_callbacks *callbacks,
                               const struct jl_rule *offered)
{
    struct jl_step_request request = {walk, callbacks, jl_analyser_calls(analyser),
                                      jl_analyser_lookaheads(analyser)};
    struct jl_pc pc = walk->registers.pc;
    if (pc.is_return &&
        jl_call_site_at(request.calls->decoder, request.calls->cache, pc.address)->is_root)
        return JL_END_ROOT;
    if (!offered)
        return step_by_inference(analyser, &request, NULL);
    if ((pc.is_return || (offered->flags & JL_RULE_SIGNAL)) && step_as_offered(&request, offered))
        return JL_STEPPED;

    /* Where the offered rule finds the same caller, the frame counts under that rule's method. */
    struct jl_walk by_table = *walk;
    enum jl_ending ending = step_by_inference(analyser, &request, offered);
    if (ending == JL_STEPPED && jl_walk_step(&by_table, offered) == JL_STEPPED &&
        jl_walk_sp(&by_table) == jl_walk_sp(walk) &&
        by_table.registers.pc.address == walk->registers.pc.address)
        walk->method = offered->method;
    return ending;
}
