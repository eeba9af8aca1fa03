#include "symbolize/retraction.h"

#include "support/clock.h"
#include "support/must.h"

#define RETRACTED_TIME (400 * JL_MILLISECOND)

/* The stack's frames from the innermost one in lost code inwards, under a mark. 0 if it has none.
 */
static uint32_t cut_at_lost_code(struct jl_late_names *late, const struct jl_address_space *space,
                                 struct jl_lost_code lost, uint32_t stack)
{
    struct jl_profile *profile = late->names->period->profile;
    bool is_cut = false;
    late->path.count = 0;
    for (; stack && !is_cut; stack = profile->stacks.items[stack].caller) {
        uint32_t location = profile->stacks.items[stack].location;
        uint64_t address = jl_generated_address(late->names, location);
        JL_PUSH(&late->path, location);
        is_cut = address && lost.is_at(lost.context, space, address);
    }
    if (!is_cut)
        return 0;
    stack = jl_profile_stack_base(profile, JL_END_CODE_CHANGED);
    for (size_t i = late->path.count; i-- > 0;)
        stack = jl_profile_stack(profile, stack, late->path.items[i]);
    return stack;
}

void jl_retract_callers(struct jl_late_names *late, const struct jl_address_space *space,
                        uint64_t time, struct jl_lost_code lost)
{
    const struct jl_period *period = late->names->period;
    uint64_t now = jl_period_time(period, time), number = period->sample_count;
    for (size_t i = period->profile->samples.count; i-- > 0;) {
        struct jl_sample *sample = &period->profile->samples.items[i];
        number--;
        /* A wait, like time that was not sampled, is added some time after it began. */
        bool is_in_order =
            !(sample->flags & JL_SAMPLE_WAITING) && sample->ending != JL_END_NOT_SAMPLED;
        if (sample->time + RETRACTED_TIME < now && is_in_order)
            break;
        uint32_t stack = jl_is_row_in_space(late->names->task_rows, sample->thread, space)
                             ? cut_at_lost_code(late, space, lost, sample->stack)
                             : 0;
        if (!stack)
            continue;
        sample->stack = stack;
        sample->ending = JL_END_CODE_CHANGED;
        jl_late_names_restack(late, space, number, stack);
    }
}
