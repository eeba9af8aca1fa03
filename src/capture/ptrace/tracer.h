/*
 * The work of the ptrace sampler. A thread that has run for one more interval is stopped, its stack
 * is walked while it stands still, and it is let go. A sleeping thread is never stopped. All of
 * this must be called from one thread, which has SIGCHLD blocked; tracing ends when that thread
 * does.
 */
#ifndef JL_CAPTURE_PTRACE_TRACER_H
#define JL_CAPTURE_PTRACE_TRACER_H

#include "capture/ptrace/tracees.h"
#include "capture/thread_memory.h"

struct jl_tracer {
    struct jl_target *target;
    uint64_t interval, next_tick;
    bool has_surveyed, target_has_ended;
    struct jl_tracees tracees;
    struct jl_thread_memory memory;
};

/* Fill in the target and the interval first. */
void jl_tracer_add_waits(struct jl_tracer *tracer);
bool jl_tracer_attach(struct jl_tracer *tracer, struct jl_error *error);

/* Samples until that time, or until the target has ended. */
void jl_tracer_run(struct jl_tracer *tracer, const struct jl_event_sink *sink, uint64_t until);

/* Lets signals through while there is no sink to deliver events to. */
void jl_tracer_pass_signals(struct jl_tracer *tracer);

/* Sees through the stops that we have asked for, so that none comes after we are gone. */
void jl_tracer_finish(struct jl_tracer *tracer, const struct jl_event_sink *sink);

#endif
