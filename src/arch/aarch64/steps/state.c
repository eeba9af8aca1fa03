#include "arch/aarch64/steps/state.h"

#include "arch/aarch64/analysis/reach.h"
#include "support/must.h"

struct jl_arm_steps_state *jl_arm_steps_state(struct jl_stepping *stepping)
{
    struct jl_arm_steps_state *state = stepping->state;
    if (!state) {
        state = stepping->state = jl_must_alloc(1, sizeof *state);
        jl_arm_analyser_init(&state->analyser, &stepping->code, stepping->rules);
    }
    if (state->sample_number != stepping->sample_number) {
        state->sample_number = stepping->sample_number;
        jl_arm_analyser_grant(&state->analyser, JL_ARM_WORK_PER_SAMPLE + stepping->extra_work);
    }
    return state;
}

void jl_arm_forget(struct jl_stepping *stepping)
{
    struct jl_arm_steps_state *state = stepping->state;
    if (state)
        jl_cache_forget(state->analyser.cache, (struct jl_range){0, UINT64_MAX});
}

void jl_arm_destroy(struct jl_stepping *stepping)
{
    struct jl_arm_steps_state *state = stepping->state;
    if (state)
        jl_arm_analyser_deinit(&state->analyser);
    free(state);
}

bool jl_arm_may_return_to(struct jl_stepping *stepping, struct jl_pc pc, uint64_t word)
{
    struct jl_arm_analyser *analyser = jl_arm_analyser_of(stepping);
    return jl_arm_link_between(&analyser->decoder, analyser->cache, word, pc) >= JL_ARM_MAY_LEAD;
}

bool jl_arm_follows_call(struct jl_stepping *stepping, uint64_t address)
{
    struct jl_arm_analyser *analyser = jl_arm_analyser_of(stepping);
    uint64_t target;
    return jl_arm_call_before(&analyser->decoder, analyser->cache, address, &target) !=
           JL_ARM_NO_CALL;
}
