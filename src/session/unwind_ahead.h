/*
 * Unwinds a run of samples on several threads, before they are delivered one by one. Meanwhile no
 * event changes the target, and the host's lock guards what it still works out on demand.
 *
 * The samples of a process go to all workers if its runtimes can be read by several at once. Then
 * a sample that needs inference, which learns from one sample for the next, is left for its
 * delivery. Any other process goes to one worker, in order.
 */
#ifndef JL_SESSION_UNWIND_AHEAD_H
#define JL_SESSION_UNWIND_AHEAD_H

#include "unwinder/unwinder.h"

struct jl_unwind_ahead;

struct jl_unwind_ahead *jl_unwind_ahead_create(struct jl_unwinder *unwinder, unsigned workers);
void jl_unwind_ahead_destroy(struct jl_unwind_ahead *ahead); /* accepts NULL */

/* Drops the last run's results. Each sample that is added must last until the run has been made. */
void jl_unwind_ahead_begin(struct jl_unwind_ahead *ahead);
void jl_unwind_ahead_add(struct jl_unwind_ahead *ahead, const struct jl_event *sample,
                         struct jl_address_space *space, struct jl_runtime_set *runtimes);
void jl_unwind_ahead_run(struct jl_unwind_ahead *ahead, struct jl_host *host);

/* The result for a sample that is being delivered, or NULL. Ask in order. Accepts NULL. */
const struct jl_unwound *jl_unwind_ahead_take(struct jl_unwind_ahead *ahead,
                                              const struct jl_event *sample,
                                              const struct jl_address_space *space);

#endif
