/* A stack as a list, with a frame for each function, whether it was called or inlined. */
#ifndef JL_LIVE_FRAMES_H
#define JL_LIVE_FRAMES_H

#include "profile/calls.h"

struct jl_frames {
    struct jl_call *items; /* innermost first */
    size_t count, capacity;
};

/* Replaces the list's content. */
void jl_list_frames(const struct jl_profile *profile, uint32_t stack, struct jl_frames *frames);

#endif
