/* HotSpot on AArch64. */
#include "runtimes/hotspot/aarch64/code.h"
#include "runtimes/hotspot/aarch64/compiled.h"
#include "runtimes/hotspot/aarch64/transitions.h"

static uint64_t uncolour(uint64_t reference)
{
    return reference >> 16;
}

const struct jl_jvm_cpu jl_jvm_aarch64 = {
    .known_versions = (const uint8_t[]){8, 11, 17, 21, 25, 26, 27, 0},
    .slots = {.caller_sp = 8, .method = 24, .bytecode = 72, .monitors = 80},
    .slots_in_8 = {.caller_sp = 8, .method = 24, .bytecode = 56, .monitors = 64},
    .bytecode_register = 22,
    .reserves_operands = true,
    .uncolour = uncolour,
    .examine_return = jl_arm_java_examine_return,
    .next_pc = jl_arm_java_next_pc,
    .examine_method_entry = jl_arm_java_examine_method_entry,
    .find_caller_of_leaving = jl_arm_java_find_caller_of_leaving,
    .is_entering = jl_arm_java_is_entering,
    .step_entering = jl_arm_java_step_entering,
    .step_adapter = jl_arm_java_step_adapter,
    .step_compiled = jl_arm_java_step_compiled,
    .step_stub = jl_arm_java_step_stub,
};
