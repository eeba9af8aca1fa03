/*
 * Steps from x86-64 code that is between two frames: the interpreter's entries and returns, and
 * adapters. See struct jl_jvm_cpu for the contracts.
 */
#ifndef JL_RUNTIMES_HOTSPOT_X86_64_TRANSITIONS_H
#define JL_RUNTIMES_HOTSPOT_X86_64_TRANSITIONS_H

#include "runtimes/hotspot/stack.h"

void jl_x86_java_examine_method_entry(const struct jl_blob *blob, struct jl_method_entry *entry);
bool jl_x86_java_is_entering(const struct jl_java_stack *stack,
                             const struct jl_method_entry *entry);
bool jl_x86_java_step_entering(struct jl_java_stack *stack, const struct jl_method_entry *entry,
                               const struct jl_jvm_site *site, uint64_t *tag);
bool jl_x86_java_find_caller_of_leaving(struct jl_java_stack *stack, const struct jl_jvm_site *site,
                                        struct jl_java_frame *caller);
bool jl_x86_java_step_adapter(struct jl_java_stack *stack, const struct jl_jvm_site *site);

#endif
