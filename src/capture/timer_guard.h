/*
 * Keeps a thread's sampling timer from passing to the threads that it starts. When two tasks whose
 * events were all inherited from one place take turns on a CPU, the kernel swaps their events and
 * saves itself a restart. That is fair among tasks that live on. But a short-lived child is then
 * sampled for time that its creator used, and takes the rest with it. One event that is not
 * inherited stops the swapping, so a thread is given one when a child of it first ends.
 */
#ifndef JL_CAPTURE_TIMER_GUARD_H
#define JL_CAPTURE_TIMER_GUARD_H

#include "capture/live_threads.h"

/* Call it as a thread exits. */
void jl_guard_creators_timer(const struct jl_live_threads *threads,
                             const struct jl_live_thread *child);

#endif
