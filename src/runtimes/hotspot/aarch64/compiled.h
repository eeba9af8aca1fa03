/* AArch64 frames of compiled methods, of the wrappers of native methods, and of stubs. */
#ifndef JL_RUNTIMES_HOTSPOT_AARCH64_COMPILED_H
#define JL_RUNTIMES_HOTSPOT_AARCH64_COMPILED_H

#include "runtimes/hotspot/stack.h"

bool jl_arm_java_step_compiled(struct jl_java_stack *stack, struct jl_jvm_site *site);
bool jl_arm_java_step_stub(struct jl_java_stack *stack, struct jl_jvm_site *site);

#endif
