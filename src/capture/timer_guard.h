/*
 * Keeps a thread's sampling timer from passing to the threads that it starts. When two tasks whose
 * events were all inherited from one place take turns on a CPU, the kernel swaps their events and
 * saves itself a restart. That is fair among tasks that live on. But a short-lived child is then
 * sampled for time that its creator used, and takes the rest with it. One event that is not
 * inherited stops the swapping, so a thread is given one when a child of it first ends.
 */
#ifndef JL_CAPTURE_TIMER_GUARD_H
#define JL_CAPTURE_TIMER_GUARD_H

#include "capture/roster.h"

/* Empty when zeroed. */
struct jl_timer_guard {
    struct jl_map creators;    /* by tid */
    struct jl_map descriptors; /* plus one, by the tid of a creator */
};

void jl_timer_guard_follow(struct jl_timer_guard *guard, const struct jl_roster *roster,
                           const struct jl_event *event);
void jl_timer_guard_deinit(struct jl_timer_guard *guard);

#endif
