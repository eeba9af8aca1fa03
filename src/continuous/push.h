/* Sends finished profiles to a server from a thread of its own, so that sampling never waits. */
#ifndef JL_CONTINUOUS_PUSH_H
#define JL_CONTINUOUS_PUSH_H

#include "continuous/protocol.h"

struct jl_push;

/* Checks the options and starts no thread yet. Returns NULL on failure. */
struct jl_push *jl_push_create(const struct jl_push_options *options, struct jl_error *error);

/* Queues a profile file, which is read within moments. */
void jl_push_profile(struct jl_push *push, const char *path);

/* Takes a few seconds at most to send what is left; the rest stays in the spool. Accepts NULL. */
void jl_push_destroy(struct jl_push *push);

#endif
