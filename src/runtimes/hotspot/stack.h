/*
 * The frames of generated code on one sampled stack. A frame is found from its callee by the sizes
 * that the JVM records. Only the interrupted one may be half built: for that, each likely shape is
 * tried, and is believed if its callers turn out to be real.
 */
#ifndef JL_RUNTIMES_HOTSPOT_STACK_H
#define JL_RUNTIMES_HOTSPOT_STACK_H

#include "runtimes/hotspot/code_cache.h"

enum {
    JL_JAVA_MAX_ARGUMENT_BYTES = 4096
};

/* The arguments of one step. It owns nothing. */
struct jl_java_stack {
    struct jl_jvm *jvm;
    struct jl_java_methods *methods;
    struct jl_code_cache *code;
    const struct jl_jvm_cpu *cpu;
    struct jl_walk *walk;
    uint64_t missing_address; /* the first address that was not captured, or 0 */
};

static inline const struct jl_interpreter_slots *jl_java_slots(const struct jl_java_stack *stack)
{
    return jl_jvm_layout(stack->jvm)->version == 8 ? &stack->cpu->slots_in_8 : &stack->cpu->slots;
}

/* Each gives 0 for what is not known. */
uint64_t jl_java_stack_word(struct jl_java_stack *stack, uint64_t address);
uint64_t jl_java_register(const struct jl_java_stack *stack, unsigned number);
uint64_t jl_java_fp(const struct jl_java_stack *stack);

/* The frame whose return address and saved frame pointer lie just below this address. */
struct jl_java_frame jl_java_frame_above(struct jl_java_stack *stack, uint64_t top);

/* Whether a frame, and the next few, could be callers. If so it becomes the walk's next. */
bool jl_java_try_caller(struct jl_java_stack *stack, struct jl_java_frame caller);
void jl_java_set_caller(struct jl_java_stack *stack, struct jl_java_frame caller);

/* The site to which a frame at sp will return, or NULL. */
struct jl_jvm_site *jl_java_site_of_caller(struct jl_java_stack *stack, uint64_t address,
                                           uint64_t sp);
bool jl_java_can_be_returned_to(const struct jl_jvm_site *site);

struct jl_interpreted_frame {
    struct jl_java_method *method; /* NULL only if the JVM has gone */
    uint32_t bytecode_index;
};

/* Fails unless fp is that of a finished frame that reaches down to about sp. */
bool jl_read_interpreted_frame(struct jl_java_stack *stack, struct jl_java_frame frame,
                               struct jl_interpreted_frame *found);

#endif
