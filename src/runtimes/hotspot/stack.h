/*
 * The frames of generated code on one sampled stack. A frame is found from its callee by the sizes
 * that the JVM records. Only the interrupted one may be half built: for that, each likely shape is
 * tried, and is believed if its callers turn out to be real.
 */
#ifndef JL_RUNTIMES_HOTSPOT_STACK_H
#define JL_RUNTIMES_HOTSPOT_STACK_H

#include "runtimes/hotspot/jvm.h"

/* A caller. Java code preserves no other register. */
struct jl_java_frame {
    uint64_t return_address, sp, fp;
};

struct jl_java_stack {
    struct jl_jvm *jvm;
    struct jl_walk *walk;
    uint64_t missing_address; /* the first that was not captured, or 0 */
};

/* Each gives 0 for what is not known. */
uint64_t jl_java_stack_word(struct jl_java_stack *stack, uint64_t address);
uint64_t jl_java_register(const struct jl_java_stack *stack, unsigned number);

/* The frame whose return address and saved rbp lie just below this address. */
struct jl_java_frame jl_java_frame_above(struct jl_java_stack *stack, uint64_t top);

/* Whether a frame, and the next few, could be callers. If so it becomes the walk's next. */
bool jl_java_try_caller(struct jl_java_stack *stack, struct jl_java_frame caller);
void jl_java_set_caller(struct jl_java_stack *stack, struct jl_java_frame caller);

/* Whether the code at an address is like a pattern: hex bytes, and ".." for any byte. */
bool jl_blob_matches(const struct jl_blob *blob, uint64_t address, const char *pattern);

/* interpreter.c */

struct jl_interpreted_frame {
    struct jl_java_method *method; /* NULL only if the JVM has gone */
    uint32_t bytecode_index;
};

/* Fails unless fp is that of a finished frame that reaches down to about sp. */
bool jl_read_interpreted_frame(struct jl_java_stack *stack, struct jl_java_frame frame,
                               struct jl_interpreted_frame *found);
bool jl_step_interpreted(struct jl_java_stack *stack, const struct jl_jvm_site *site,
                         uint64_t *tag);
/* For code between a call and the frame that the callee will build. */
bool jl_step_adapter(struct jl_java_stack *stack);

/* compiled.c */

bool jl_step_compiled(struct jl_java_stack *stack, struct jl_jvm_site *site);
bool jl_step_stub(struct jl_java_stack *stack, struct jl_jvm_site *site);

/* continuations.c */

/* Whether a return address stands in for the frames that a virtual thread has left in the heap. */
bool jl_is_return_barrier(const struct jl_jvm_site *site);
bool jl_is_continuation_entry(const struct jl_blob *blob);
/* Goes to the frame in which the carrier entered the virtual thread, or from that to its caller. */
bool jl_step_to_carrier(struct jl_java_stack *stack, const struct jl_jvm_site *site);

#endif
