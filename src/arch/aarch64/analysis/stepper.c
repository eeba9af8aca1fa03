#include "arch/aarch64/analysis/stepper.h"

#include "arch/aarch64/analysis/instruction.h"
#include "arch/aarch64/analysis/reach.h"

struct tried_rule {
    const struct jl_rule *rule;
    struct jl_walk caller;
    enum jl_ending ending;
    enum jl_arm_link link;
};

static bool is_signal_return(struct jl_arm_analyser *analyser, uint64_t address)
{
    unsigned char code[sizeof jl_cpu_aarch64.signal_return.code];
    struct jl_rule rule;
    size_t size = analyser->source.read(analyser->source.context, address, code, sizeof code);
    return jl_rule_signal_return(&jl_cpu_aarch64, code, size, &rule);
}

static struct tried_rule try_rule(struct jl_arm_analyser *analyser, const struct jl_walk *walk,
                                  const struct jl_rule *rule, bool searches)
{
    struct tried_rule trial = {rule, *walk};
    /* A local subroutine may keep its return address in a register, and have no frame. */
    if (jl_walk_step(&trial.caller, rule) == JL_END_CHECK_FAILED)
        trial.caller.registers.pc.is_return = false;
    else
        trial.caller = *walk;
    trial.ending = jl_walk_step(&trial.caller, rule);
    uint64_t address = trial.caller.registers.pc.address, target;
    if (trial.ending != JL_STEPPED)
        return trial;
    trial.link =
        searches
            ? jl_arm_link_between(&analyser->decoder, analyser->cache, address, walk->registers.pc)
            : jl_arm_call_before(&analyser->decoder, analyser->cache, address, &target);
    if (trial.link == JL_ARM_NO_CALL && is_signal_return(analyser, address))
        trial.link = JL_ARM_MAY_LEAD;
    return trial;
}

static bool is_generated(const struct jl_arm_analyser *analyser, uint64_t address)
{
    return jl_source_facts(&analyser->source, address).is_generated;
}

/*
 * A stale link register points into code that shares this frame. If that is native, it is the host
 * of this code, and as good as a caller. Generated code would show as a frame too many.
 */
static bool bears_out_guess(const struct jl_arm_analyser *analyser, const struct tried_rule *trial)
{
    return trial->link == JL_ARM_LEADS_UNCALLED ||
           (trial->link == JL_ARM_MAY_LEAD &&
            !is_generated(analyser, trial->caller.registers.pc.address - 1));
}

static bool holds(const struct jl_arm_analyser *analyser, const struct tried_rule *trial,
                  enum jl_trust trust)
{
    if (trial->ending != JL_STEPPED)
        return false;
    if (trust == JL_TRUST_CERTAIN) /* runtimes plant return addresses that follow no call */
        return jl_source_may_be_code(&analyser->source, trial->caller.registers.pc.address);
    return trust == JL_TRUST_LIKELY ? trial->link >= JL_ARM_MAY_LEAD
                                    : bears_out_guess(analyser, trial);
}

static struct jl_arm_step accept(struct jl_walk *walk, const struct tried_rule *trial,
                                 bool is_settled)
{
    walk->registers = trial->caller.registers;
    walk->method = trial->caller.method;
    return (struct jl_arm_step){JL_STEPPED, .settled = is_settled ? trial->rule : NULL};
}

/*
 * Above 0 if the first is the better. Where both ways out are certain, one leaves a local
 * subroutine and the other its whole function.
 */
static int compare(const struct tried_rule *a, const struct tried_rule *b, enum jl_trust trust)
{
    uint64_t sp = jl_walk_sp(&a->caller), other_sp = jl_walk_sp(&b->caller);
    if (a->caller.registers.pc.address == b->caller.registers.pc.address && sp == other_sp)
        return -1;
    int by_link = (a->link >= JL_ARM_LEADS) - (b->link >= JL_ARM_LEADS);
    if (trust != JL_TRUST_CERTAIN)
        return by_link;
    return a->link != JL_ARM_NO_CALL && (sp < other_sp || b->link == JL_ARM_NO_CALL) ? 1 : -1;
}

static bool may_be_newer(const struct jl_arm_analyser *analyser, struct jl_pc pc)
{
    const struct jl_code_source *source = &analyser->source;
    return source->may_be_newer && source->may_be_newer(source->context, jl_pc_for_lookup(pc));
}

static struct jl_arm_step step_by_answer(struct jl_arm_analyser *analyser, struct jl_walk *walk)
{
    const struct jl_answer *answer = jl_arm_answer(analyser, walk->registers.pc);
    struct jl_arm_step failure = {JL_END_NO_RULE, jl_answer_trust(answer) < JL_TRUST_LIKELY};
    /* A rule is only as certain as the bytes that it came from. */
    enum jl_trust most =
        may_be_newer(analyser, walk->registers.pc) ? JL_TRUST_LIKELY : JL_TRUST_CERTAIN;
    struct tried_rule best = {0};
    enum jl_trust best_trust = JL_TRUST_NONE;
    bool is_tie = false;
    for (size_t i = 0; i < answer->count && answer->candidates[i].trust >= best_trust; i++) {
        enum jl_trust trust = JL_MIN(answer->candidates[i].trust, most);
        struct tried_rule trial =
            try_rule(analyser, walk, answer->candidates[i].rule, trust != JL_TRUST_CERTAIN);
        if (!holds(analyser, &trial, trust)) {
            if (i == 0 && !failure.has_no_answer) {
                failure.ending = trial.ending == JL_STEPPED ? JL_END_CHECK_FAILED : trial.ending;
                walk->missing_address = trial.caller.missing_address;
            }
            continue;
        }
        if (trust == JL_TRUST_GUESS && !failure.has_no_answer)
            break;
        int order = best.rule ? compare(&trial, &best, trust) : 1;
        is_tie = order == 0 || (is_tie && order < 0);
        if (order > 0)
            best = trial;
        best_trust = trust;
    }
    if (is_tie)
        return (struct jl_arm_step){JL_END_NO_RULE};
    if (!best.rule)
        return failure;
    walk->missing_address = 0;
    return accept(walk, &best, answer->count == 1 && most == JL_TRUST_CERTAIN);
}

/* For a function with no frame and no way out, whose entry only its caller shows. */
static struct jl_arm_step step_by_callers_target(struct jl_arm_analyser *analyser,
                                                 struct jl_walk *walk)
{
    const struct jl_arm_step none = {JL_END_NO_RULE, true};
    struct jl_pc pc = walk->registers.pc;
    uint64_t link = jl_walk_code_address(walk, walk->registers.value[JL_ARM_LR]), entry;
    if (pc.is_return || !jl_register_known(&walk->registers, JL_ARM_LR) ||
        jl_arm_link_between(&analyser->decoder, analyser->cache, link, pc) != JL_ARM_LEADS_UNCALLED)
        return none;
    (void)jl_arm_call_before(&analyser->decoder, analyser->cache, link, &entry);
    const struct jl_rule *rule = jl_arm_rule_if_entered_at(analyser, entry, pc.address);
    if (!rule)
        return none;
    struct tried_rule trial = try_rule(analyser, walk, rule, true);
    return holds(analyser, &trial, JL_TRUST_LIKELY) ? accept(walk, &trial, false) : none;
}

static bool step_as_offered(struct jl_arm_analyser *analyser, struct jl_walk *walk,
                            const struct jl_rule *offered)
{
    if (!offered)
        return false;
    struct tried_rule trial = try_rule(analyser, walk, offered, false);
    if (trial.ending != JL_STEPPED ||
        (trial.link == JL_ARM_NO_CALL && !(offered->flags & JL_RULE_SIGNAL)))
        return false;
    accept(walk, &trial, false);
    return true;
}

struct jl_arm_step jl_arm_step(struct jl_arm_analyser *analyser, struct jl_walk *walk,
                               const struct jl_rule *offered)
{
    /* Many offered rules describe only the body of a function. */
    bool is_in_body = walk->registers.pc.is_return || (offered && offered->flags & JL_RULE_SIGNAL);
    if (is_in_body && step_as_offered(analyser, walk, offered))
        return (struct jl_arm_step){JL_STEPPED, .settled = offered};
    struct jl_walk by_table = *walk;
    struct jl_arm_step step = step_by_answer(analyser, walk);
    if (step.has_no_answer)
        step = step_by_callers_target(analyser, walk);
    if (step.ending != JL_STEPPED)
        return !is_in_body && step_as_offered(analyser, walk, offered)
                   ? (struct jl_arm_step){JL_STEPPED}
                   : step;
    /* Where the offered rule finds the same caller, the frame counts under that rule's method. */
    if (offered && jl_walk_step(&by_table, offered) == JL_STEPPED &&
        by_table.registers.pc.address == walk->registers.pc.address)
        walk->method = offered->method;
    return step;
}
