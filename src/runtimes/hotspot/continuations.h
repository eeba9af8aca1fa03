/*
 * A virtual thread runs on its carrier's stack, below the frame of Continuation.enterSpecial. Only
 * some of its frames may have been copied back from the heap; the last of those returns to a
 * barrier.
 */
#ifndef JL_RUNTIMES_HOTSPOT_CONTINUATIONS_H
#define JL_RUNTIMES_HOTSPOT_CONTINUATIONS_H

#include "runtimes/hotspot/stack.h"

bool jl_is_continuation_entry(const struct jl_blob *blob);
bool jl_is_continuation_stub(const struct jl_blob *blob);
/* Goes to the frame in which the carrier entered the virtual thread, or from that to its caller. */
bool jl_step_to_carrier(struct jl_java_stack *stack, const struct jl_jvm_site *site);

#endif
