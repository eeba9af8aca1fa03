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

/* These two give a path, or "". */
const char *jl_frame_module(const struct jl_profile *profile, const struct jl_call *frame);
const char *jl_frame_file(const struct jl_profile *profile, const struct jl_call *frame);

/* "FILE:LINE", or failing that the binary, without folders; or "". The caller frees it. */
char *jl_frame_place(const struct jl_profile *profile, const struct jl_call *frame);

#endif
