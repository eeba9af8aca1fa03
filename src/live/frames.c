#include "live/frames.h"

#include "support/must.h"

void jl_list_frames(const struct jl_profile *profile, uint32_t stack, struct jl_frames *frames)
{
    frames->count = 0;
    for (; stack; stack = profile->stacks.items[stack].caller) {
        const struct jl_location *location = jl_stack_location(profile, stack);
        for (uint32_t level = location->inline_count + 1; level--;)
            JL_PUSH(frames, jl_call_at(profile, location, level));
    }
}
