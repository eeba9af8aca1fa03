/* When the tracer asks a thread to stop. */
#ifndef JL_CAPTURE_PTRACE_STOP_SCHEDULE_H
#define JL_CAPTURE_PTRACE_STOP_SCHEDULE_H

#include "capture/ptrace/traced_threads.h"
#include "support/clock.h"

#define JL_MAX_CATCH_UP (32 * JL_MILLISECOND) /* the most running that one stop stands for */

/* Looks at the threads, and interrupts those that are due. Sets the time of the next tick. */
void jl_schedule_tick(struct jl_tracer *tracer);

/*
 * Takes the place of ticks while stops wait to be served, or the recorder is at other work. Threads
 * that ran on meanwhile would keep the recorder from the CPU, and could end with no sample. The
 * recorder's other work holds up only those that have had none.
 */
void jl_schedule_watch(struct jl_tracer *tracer);

/* The CPU time from a thread's last stop to its next. A change of sampler is never put off. */
uint64_t jl_schedule_spacing(const struct jl_tracer *tracer, const struct jl_traced_thread *thread);

#endif
