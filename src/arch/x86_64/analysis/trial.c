#include "arch/x86_64/analysis/trial.h"

#include "arch/x86_64/registers.h"

enum {
    PLAUSIBLE_FRAMES = 4
};

bool jl_trial_begin(const struct jl_question *question, const struct jl_rule *rule,
                    struct jl_trial *trial)
{
    trial->rule = rule;
    trial->caller = *question->walk;
    trial->verdict = JL_VERDICT_REFUTED;
    /* A subroutine that moves its return address into its caller's frame has no frame itself. */
    if (rule->cfa.base == JL_X86_RSP && !rule->cfa.loads && rule->cfa.offset[0] == 0)
        trial->caller.registers.pc.is_return = false;
    trial->ending = jl_walk_step(&trial->caller, rule);
    if (trial->ending != JL_STEPPED)
        return false;
    const struct jl_code_source *source = &question->analyser->source;
    uint64_t address = trial->caller.registers.pc.address;
    trial->site = jl_call_site_at(question->analyser, address);
    if (trial->site->kind != JL_SITE_NO_CALL ||
        (source->is_code && source->is_code(source->context, address)))
        return true;
    trial->ending = JL_END_CHECK_FAILED;
    return false;
}

static bool has_sound_links(struct jl_analyser *analyser, const struct jl_walk *ahead)
{
    for (size_t i = 1; i < ahead->count && i < PLAUSIBLE_FRAMES; i++) {
        const struct jl_frame *frame = &ahead->frames[i];
        const struct jl_rule *host;
        if (!frame->pc.is_return || frame->method == JL_BY_RUNTIME)
            break;
        if (jl_link_between(analyser, jl_call_site_at(analyser, frame->pc.address), frame[-1].pc,
                            &host) == JL_LINK_REFUTED)
            return false;
    }
    return true;
}

static enum jl_verdict verdict_on(enum jl_ending ending, const struct jl_walk *ahead)
{
    if (ending == JL_END_ROOT || ending == JL_END_ROOT_AFTER_GAP || ending == JL_END_TOO_DEEP)
        return JL_VERDICT_ROOTED;
    if (ahead->count >= PLAUSIBLE_FRAMES || ending == JL_END_COPY_RAN_OUT)
        return JL_VERDICT_PLAUSIBLE;
    return ending == JL_END_CHECK_FAILED ? JL_VERDICT_REFUTED : JL_VERDICT_UNDECIDED;
}

void jl_trial_look_ahead(const struct jl_question *question, struct jl_trial *trial, bool is_strict)
{
    struct jl_trials *trials = question->analyser->trials;
    trial->verdict = JL_VERDICT_UNDECIDED;
    trial->rests_on_learning = false;
    memset(trial->chain, 0, sizeof trial->chain);
    if (trials->depth == JL_TRIAL_DEPTH || trials->left == 0)
        return;
    trials->left--;

    /* The walk begins with the frame in question, so that its caller is not taken for a top frame.
     */
    struct jl_walk ahead = trial->caller;
    ahead.frames = trials->frames[trials->depth++];
    ahead.frames[0] = question->walk->frames[question->walk->count - 1];
    ahead.count = 1;
    ahead.capacity = JL_TRIAL_FRAMES;
    enum jl_ending ending = jl_walk_run(&ahead, question->callbacks);
    trials->depth--;
    ahead.frames++;
    ahead.count--;

    trial->verdict = verdict_on(ending, &ahead);
    trial->rests_on_learning = ahead.count > 1 && ahead.frames[1].method == JL_BY_LEARNED_SIZE;
    for (size_t i = 0; i < JL_COUNT_OF(trial->chain) && i + 1 < ahead.count; i++)
        trial->chain[i] = ahead.frames[i + 1].sp;
    if (is_strict && !has_sound_links(question->analyser, &ahead))
        trial->verdict = JL_VERDICT_REFUTED;
}

enum jl_ending jl_trial_accept(const struct jl_question *question, const struct jl_trial *trial)
{
    question->walk->registers = trial->caller.registers;
    question->walk->method = trial->caller.method;
    question->analyser->trials->settled_rule = NULL;
    return JL_STEPPED;
}

void jl_history_confirm(struct jl_history *history, const struct jl_rule *rule)
{
    if (history->rule && !jl_rules_agree(history->rule, rule))
        history->has_varied = true;
    history->confirmations = history->rule == rule ? history->confirmations + 1 : 1;
    history->rule = rule;
    history->failures = 0;
}
