#include "pipeline/retraction.h"

#include "pipeline/inference.h"
#include "support/clock.h"
#include "support/must.h"

#define RETRACTED_TIME (400 * JL_MILLISECOND)

static bool is_in_lost_code(struct jl_moment *moment, uint32_t location_row)
{
    const struct jl_profile *profile = moment->pipeline->profile;
    const struct jl_location *location = &profile->locations.items[location_row];
    return jl_map_get(&moment->pipeline->renamable_codes, location->code) &&
           jl_inference_is_code_lost(moment, profile->codes.items[location->code].address +
                                                 location->offset);
}

/* The stack's frames from the innermost one in lost code inwards, under a mark. 0 if it has none.
 */
static uint32_t cut_at_lost_code(struct jl_moment *moment, uint32_t stack)
{
    struct jl_pipeline *pipeline = moment->pipeline;
    struct jl_profile *profile = pipeline->profile;
    bool is_cut = false;
    pipeline->path.count = 0;
    for (; stack && !is_cut; stack = profile->stacks.items[stack].caller) {
        JL_PUSH(&pipeline->path, profile->stacks.items[stack].location);
        is_cut = is_in_lost_code(moment, profile->stacks.items[stack].location);
    }
    if (!is_cut)
        return 0;
    stack = jl_profile_stack_base(profile, JL_END_CODE_CHANGED);
    for (size_t i = pipeline->path.count; i-- > 0;)
        stack = jl_profile_stack(profile, stack, pipeline->path.items[i]);
    return stack;
}

void jl_retract_callers(struct jl_moment *moment)
{
    struct jl_pipeline *pipeline = moment->pipeline;
    struct jl_profile *profile = pipeline->profile;
    struct jl_space *space = moment->space;
    if (space->restless_count == space->process.memory.restless_count)
        return;
    space->restless_count = space->process.memory.restless_count;

    uint64_t now = jl_profile_time(pipeline, moment->time), number = pipeline->sample_count;
    size_t unsettled = space->unsettled.count;
    for (size_t i = profile->samples.count; i-- > 0;) {
        struct jl_sample *sample = &profile->samples.items[i];
        number--;
        if (sample->time + RETRACTED_TIME < now && !(sample->flags & JL_SAMPLE_WAITING))
            break;
        bool is_ours = profile->threads.items[sample->thread].process == space->row;
        uint32_t stack = is_ours ? cut_at_lost_code(moment, sample->stack) : 0;
        if (!stack)
            continue;
        sample->stack = stack;
        sample->ending = JL_END_CODE_CHANGED;
        /* A sample that awaits a name has a copy of its stack. */
        while (unsettled > 0 && space->unsettled.items[unsettled - 1].number > number)
            unsettled--;
        if (unsettled > 0 && space->unsettled.items[unsettled - 1].number == number)
            space->unsettled.items[unsettled - 1].stack = stack;
    }
}
