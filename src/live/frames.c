#include "live/frames.h"

#include "base/text.h"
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

const char *jl_frame_module(const struct jl_profile *profile, const struct jl_call *frame)
{
    uint32_t module = profile->functions.items[frame->function].module;
    return jl_profile_text(profile, profile->modules.items[module].path);
}

const char *jl_frame_file(const struct jl_profile *profile, const struct jl_call *frame)
{
    return jl_profile_text(profile, frame->file ? frame->file
                                                : profile->functions.items[frame->function].file);
}

char *jl_frame_place(const struct jl_profile *profile, const struct jl_call *frame)
{
    const char *file = jl_frame_file(profile, frame);
    if (*file && frame->line)
        return jl_must_format("%s:%u", jl_base_name(file), (unsigned)frame->line);
    return jl_must_strdup(jl_base_name(*file ? file : jl_frame_module(profile, frame)));
}
