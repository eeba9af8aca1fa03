/*
 * Steps from AArch64 code that is between two frames: the interpreter's entries and returns, and
 * adapters. See struct jl_jvm_cpu for the contracts.
 */
#ifndef JL_RUNTIMES_HOTSPOT_AARCH64_TRANSITIONS_H
#define JL_RUNTIMES_HOTSPOT_AARCH64_TRANSITIONS_H

#include "runtimes/hotspot/stack.h"

bool jl_arm_java_is_entering(const struct jl_java_stack *stack,
                             const struct jl_method_entry *entry);
bool jl_arm_java_step_entering(struct jl_java_stack *stack, const struct jl_method_entry *entry,
                               const struct jl_jvm_site *site, uint64_t *tag);
bool jl_arm_java_find_caller_of_leaving(struct jl_java_stack *stack, const struct jl_jvm_site *site,
                                        struct jl_java_frame *caller);
bool jl_arm_java_step_adapter(struct jl_java_stack *stack, const struct jl_jvm_site *site);
/* For code that never touches sp or the link register. */
bool jl_arm_java_step_leaf(struct jl_java_stack *stack);

#endif
