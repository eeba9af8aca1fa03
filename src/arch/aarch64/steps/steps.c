#include "arch/aarch64/analysis/stepper.h"
#include "arch/aarch64/registers.h"
#include "arch/aarch64/steps/frame_records.h"
#include "arch/aarch64/steps/state.h"
#include "arch/aarch64/steps/table_checks.h"

static bool has_code(struct jl_stepping *stepping, struct jl_pc pc)
{
    return jl_arm_has_code(jl_arm_analyser_of(stepping), pc);
}

/* Code that analysis has not yet had the budget for may be in its prologue, or have no record. */
static bool may_use_frame_record(struct jl_stepping *stepping, const struct jl_walk *walk)
{
    return jl_register_known(&walk->registers, JL_ARM_FP) &&
           jl_decoder_has_budget(&jl_arm_analyser_of(stepping)->decoder);
}

static enum jl_ending step(struct jl_stepping *stepping, struct jl_walk *walk,
                           const struct jl_walk_callbacks *callbacks, const struct jl_rule *offered)
{
    (void)callbacks;
    struct jl_arm_steps_state *state = jl_arm_steps_state(stepping);
    struct jl_arm_step taken = jl_arm_step(&state->analyser, walk, offered);
    state->settled_rule = taken.settled;
    if (taken.ending == JL_STEPPED || jl_arm_step_without_link(stepping, walk))
        return JL_STEPPED;
    if (!taken.has_no_answer || !may_use_frame_record(stepping, walk))
        return taken.ending;
    return jl_arm_step_by_frame_record(stepping, walk);
}

static const struct jl_rule *settled_rule(struct jl_stepping *stepping)
{
    return jl_arm_steps_state(stepping)->settled_rule;
}

static void group(struct jl_stepping *stepping, uint64_t address, struct jl_range *range)
{
    jl_arm_group(jl_arm_analyser_of(stepping), address, range);
}

const struct jl_cpu_steps jl_steps_aarch64 = {
    .trap_byte = 0xcc, /* V8's filler is no instruction here */
    .signal_return_length = 8,
    .forget = jl_arm_forget,
    .destroy = jl_arm_destroy,
    .step_by_frame_record = jl_arm_step_by_frame_record,
    .analysis = &(const struct jl_analysis_steps){has_code, step, NULL, settled_rule,
                                                  jl_arm_may_return_to, group},
    .classify_return = jl_arm_classify_return,
    .contradicts_rule = jl_arm_contradicts_rule,
    .is_new_thread = jl_arm_is_new_thread,
};
