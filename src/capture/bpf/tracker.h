/*
 * The recorder's side of the BPF programs that follow some processes and all that they start.
 * With them one event for each CPU samples any number of threads, however short their lives.
 */
#ifndef JL_CAPTURE_BPF_TRACKER_H
#define JL_CAPTURE_BPF_TRACKER_H

#include "capture/bpf/protocol.h"
#include "capture/queue.h"
#include "capture/request.h"
#include "support/bpf_object.h"

struct jl_tracker;

enum jl_tracking {
    JL_TRACKING_NONE,
    JL_TRACKING_TARGETS, /* which tasks are targets; perf events report what those do */
    JL_TRACKING_CHANGES, /* also their forks, names, mappings and exits, if the kernel allows */
};

/* Call it before the object is loaded. */
void jl_tracker_configure(struct bpf_object *object, enum jl_tracking tracking);

/* Borrows the loaded object and its state. Returns NULL on failure. */
struct jl_tracker *jl_tracker_create(struct bpf_object *object, struct jl_bpf_state *state,
                                     enum jl_tracking tracking, struct jl_error *error);
void jl_tracker_destroy(struct jl_tracker *tracker); /* accepts NULL */

/* Not 0 if changes are tracked. The sampling events must then have it in config1, and set mmap. */
uint64_t jl_tracker_token(const struct jl_tracker *tracker);

/* A command is followed from its exec, running processes and their descendants at once. */
void jl_tracker_follow(struct jl_tracker *tracker, const struct jl_target *target);

int jl_tracker_ring(const struct jl_tracker *tracker); /* readable when it needs draining */

/* Returns how many changes were lost since the last call. It may run in another thread. */
uint64_t jl_tracker_drain(struct jl_tracker *tracker, struct jl_queue *queue);

#endif
