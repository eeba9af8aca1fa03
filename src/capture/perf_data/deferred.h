/*
 * Newer kernels walk a thread's user stack only as it returns from the kernel. Its samples wait
 * here for that chain, and are then delivered with the times that they had. Zeroed is empty.
 */
#ifndef JL_CAPTURE_PERF_DATA_DEFERRED_H
#define JL_CAPTURE_PERF_DATA_DEFERRED_H

#include "base/hash.h"
#include "capture/event.h"

struct jl_deferred_samples {
    struct jl_map by_thread;
    size_t bytes;
};

void jl_deferred_hold(struct jl_deferred_samples *held, const struct jl_event *sample,
                      uint64_t cookie, const struct jl_event_sink *sink);

/* Delivers all of a thread's samples: with the chain if they have its cookie, else with none. */
void jl_deferred_release(struct jl_deferred_samples *held, uint32_t tid, uint64_t cookie,
                         struct jl_chain user_chain, const struct jl_event_sink *sink);

/* Delivers what still waits, unless sink is NULL, and frees it all. */
void jl_deferred_finish(struct jl_deferred_samples *held, const struct jl_event_sink *sink);

#endif
