/*
 * Holds a live source's samples against the CPU time that the kernel accounts to the target, and
 * delivers what they lack as JL_EVENT_UNSAMPLED, so that every share is of the true total.
 */
#ifndef JL_CAPTURE_AUDIT_H
#define JL_CAPTURE_AUDIT_H

#include "capture/live_threads.h"
#include "capture/source.h"

/* Takes over a sampler that has just started, and its threads. Returns the source to use instead.
 */
struct jl_source *jl_audit_wrap(struct jl_source *sampler, struct jl_live_threads *threads,
                                const struct jl_target *target);

#endif
