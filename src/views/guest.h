/* The guest: the program that a runtime runs, as against the runtime and the native code. */
#ifndef JL_VIEWS_GUEST_H
#define JL_VIEWS_GUEST_H

#include "profile/calls.h"

/* Whether a function is of the language that a runtime runs. */
bool jl_is_guest(const struct jl_profile *profile, uint32_t function, enum jl_tier tier);
bool jl_is_guest_code(const struct jl_profile *profile, const struct jl_code *code);

/* For each stack, the part that ends with its innermost guest frame, or 0. The caller frees it. */
uint32_t *jl_find_guest_frames(const struct jl_profile *profile);

/*
 * Gives each sample the stack of its guest frames alone, so that they have the time of what they
 * call. Marks of missing frames stay. A sample with no guest frame gets one mark that says so, and
 * shares stay true. Warns if no sample has one.
 */
void jl_keep_guest_frames(struct jl_profile *profile);
/* The same with no warning. Returns whether any sample has one. */
bool jl_reduce_to_guest_frames(struct jl_profile *profile);

#endif
