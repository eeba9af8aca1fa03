/* The recorder's side of the BPF program that copies stacks. */
#ifndef JL_CAPTURE_BPF_COPIER_H
#define JL_CAPTURE_BPF_COPIER_H

#include "capture/bpf/tracker.h"
#include "capture/plan.h"
#include "capture/queue.h"
#include "support/message.h"

struct jl_copier;

struct jl_copier_options {
    enum jl_tracking tracking;
    const struct jl_sampled_event *events;
    size_t event_count;
    const char *cgroup; /* the target, if it is one */
};

struct jl_copier *jl_copier_create(struct jl_copier_options options, struct jl_error *error);
void jl_copier_destroy(struct jl_copier *copier); /* accepts NULL */

/* With none, the program copies whichever task the perf events sample. */
struct jl_tracker *jl_copier_tracker(const struct jl_copier *copier);

/*
 * Has the program take the samples of a perf event, for the nth of the options' events. Returns a
 * descriptor, whose closing ends that, or -1 with errno set.
 */
int jl_copier_attach(const struct jl_copier *copier, int perf_event, size_t nth);

int jl_copier_ring(const struct jl_copier *copier); /* readable when it needs draining */

/* This may run in another thread than the rest. */
void jl_copier_drain(struct jl_copier *copier, struct jl_queue *queue);
/* Call it for each event from the queue, in order, once nothing reads its memory any more. */
void jl_copier_end_loan(struct jl_copier *copier, struct jl_loan loan);

/* Returns whether more will be copied from now on. */
bool jl_copier_note_missing(struct jl_copier *copier, const struct jl_event *sample,
                            uint64_t address);
void jl_copier_set_plan(struct jl_copier *copier, uint32_t pid, const struct jl_plan *plan);
/* Passes on or drops what was learned, as processes fork, exec and end with their last thread. */
void jl_copier_follow(struct jl_copier *copier, const struct jl_event *event, bool ends_process);

#endif
