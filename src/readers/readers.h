/* Reading what the built-in profiler writes: folded stacks, and the Firefox Profiler's format. */
#ifndef JL_READERS_READERS_H
#define JL_READERS_READERS_H

#include "profile/profile.h"
#include "support/message.h"

/* Whether a file looks like one of the two, gzipped or not. */
bool jl_is_text_profile(const char *path);

/* Returns NULL, and sets the error, for one that cannot be read whole. */
struct jl_profile *jl_read_text_profile(const char *path, struct jl_error *error);

#endif
