/*
 * A ptrace stop that is on its way takes effect at the thread's next system call, and a busy
 * machine preempts threads there. So time drifts from other functions to those that make calls.
 */
#ifndef JL_VIEWS_DRIFT_H
#define JL_VIEWS_DRIFT_H

#include "base/hash.h"
#include "profile/profile.h"

bool jl_has_traced_threads(const struct jl_profile *profile);

/* Adds to a set the functions that were seen to make system calls, or are likely to. */
void jl_find_system_callers(const struct jl_profile *profile, struct jl_map *callers);
bool jl_is_system_caller(const struct jl_map *callers, const char *name);

#endif
