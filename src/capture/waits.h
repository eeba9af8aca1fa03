/*
 * Waiting time, for every live sampler. A thread waits when it is neither on a CPU nor queued for
 * one; the scheduler's accounts give that time exactly. To learn where it waits, each thread is
 * looked at now and then, and one found asleep has its stack read as it lies. The waiting since the
 * last such find goes to that stack, just as a CPU sample stands for the time since the last,
 * unless the look comes very late. No thread is woken or slowed, however often it sleeps.
 */
#ifndef JL_CAPTURE_WAITS_H
#define JL_CAPTURE_WAITS_H

#include "capture/live_threads.h"

struct jl_waits;

/* What the watcher of waits needs of its sampler. */
struct jl_waits_host {
    struct jl_live_threads *threads;
    bool uses_bpf; /* which adds registers and kernel frames */
    uint64_t interval;
    void *context;
    /* Delivers whatever the thread had mapped by that time, before its stack is walked. */
    void (*catch_up)(void *context, const struct jl_event_sink *sink, uint32_t tid, uint64_t time);
};

/* The waiting of the threads that the target has counts from now. */
struct jl_waits *jl_waits_create(struct jl_waits_host host, const struct jl_target *target);

/* All that follow accept NULL, for a recording without waits. */
void jl_waits_destroy(struct jl_waits *waits);

/* When to look next; UINT64_MAX for never. */
uint64_t jl_waits_due(const struct jl_waits *waits);
/* Looks, if it is time. */
void jl_waits_look(struct jl_waits *waits, const struct jl_event_sink *sink);

/* Call it before each event is delivered: a thread's waits must be told before its end. */
void jl_waits_follow(struct jl_waits *waits, const struct jl_event_sink *sink,
                     const struct jl_event *event);
/* Time for which the sampler itself kept a thread stopped. */
void jl_waits_excuse(struct jl_waits *waits, uint32_t tid, uint64_t duration);

void jl_waits_finish(struct jl_waits *waits, const struct jl_event_sink *sink);

#endif
