#include "arch/x86_64/steps/state.h"

#include "arch/x86_64/analysis/stepper.h"
#include "support/must.h"

struct step_state {
    struct jl_analyser *analyser;
    uint64_t sample_number; /* of the last that was given its share */
    struct jl_map i386_frames;
};

static struct step_state *state_of(struct jl_stepping *stepping)
{
    if (!stepping->state)
        stepping->state = jl_must_alloc(1, sizeof(struct step_state));
    return stepping->state;
}

struct jl_analyser *jl_x86_analyser(struct jl_stepping *stepping)
{
    struct step_state *state = state_of(stepping);
    if (!state->analyser)
        state->analyser = jl_analyser_create(&stepping->code, stepping->rules);
    if (state->sample_number != stepping->sample_number) {
        state->sample_number = stepping->sample_number;
        jl_stepper_begin_sample(state->analyser);
        if (stepping->extra_work)
            jl_analyser_grant(state->analyser, stepping->extra_work);
    }
    return state->analyser;
}

struct jl_map *jl_i386_frame_cache(struct jl_stepping *stepping)
{
    return &state_of(stepping)->i386_frames;
}

void jl_x86_forget(struct jl_stepping *stepping)
{
    struct step_state *state = stepping->state;
    if (!state)
        return;
    /* The analyser stays, so that a change of mappings earns no fresh credit. */
    if (state->analyser)
        jl_analyser_forget(state->analyser, (struct jl_range){0, UINT64_MAX});
    jl_map_deinit(&state->i386_frames);
}

void jl_x86_destroy(struct jl_stepping *stepping)
{
    struct step_state *state = stepping->state;
    if (!state)
        return;
    jl_analyser_destroy(state->analyser);
    jl_map_deinit(&state->i386_frames);
    free(state);
}
