/* Starts a live recording with the sampler that fits. */
#ifndef JL_CAPTURE_LIVE_H
#define JL_CAPTURE_LIVE_H

#include "capture/request.h"
#include "capture/source.h"

extern const struct jl_sampled_event jl_timer_event;

bool jl_is_sampler_name(const char *name); /* or "auto" */

/* Checks that the target's pids are of running processes. */
bool jl_live_find_processes(struct jl_target *target, struct jl_error *error);

/* Starts a command, or attaches. Borrows target until the source is destroyed. NULL on failure. */
struct jl_source *jl_live_start(struct jl_target *target, const struct jl_live_options *options,
                                struct jl_error *error);

/* Sets a sampler up on a child that runs nothing, to learn whether and how it works here. */
bool jl_live_try(const char *sampler, struct jl_source_facts *facts, struct jl_error *error);

#endif
