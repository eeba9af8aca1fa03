/*
 * A long recording goes into its one file in parts, so that memory follows the code that is still
 * running. Each part is a profile with its own rows for code and stacks.
 */
#ifndef JL_SESSION_PARTS_H
#define JL_SESSION_PARTS_H

#include "profile/profile.h"

/* Whether its rows take so much memory that it should end. */
bool jl_part_is_full(const struct jl_profile *profile);

/* It has the same facts, and the same rows for events, notes, processes and threads. */
struct jl_profile *jl_part_after(const struct jl_profile *profile);

#endif
