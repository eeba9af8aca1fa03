/* HotSpot on x86-64. */
#include "arch/x86_64/registers.h"
#include "runtimes/hotspot/x86_64/code.h"
#include "runtimes/hotspot/x86_64/compiled.h"
#include "runtimes/hotspot/x86_64/transitions.h"

/* One of four bits is set, and the address begins just above it. */
static uint64_t uncolour(uint64_t reference)
{
    enum {
        FIRST_REMAP_BIT = 12
    };
    unsigned bits = reference >> FIRST_REMAP_BIT & 0xf;
    return bits ? reference >> (FIRST_REMAP_BIT + 1 + __builtin_ctz(bits)) : 0;
}

const struct jl_jvm_cpu jl_jvm_x86_64 = {
    .slots = {.caller_sp = 8, .method = 24, .bytecode = 64, .monitors = 72},
    .slots_in_8 = {.caller_sp = 8, .method = 24, .bytecode = 56, .monitors = 64},
    .uncolour = uncolour,
    .bytecode_register = JL_X86_R13,
    .examine_return = jl_x86_java_examine_return,
    .next_pc = jl_x86_java_next_pc,
    .examine_method_entry = jl_x86_java_examine_method_entry,
    .find_caller_of_leaving = jl_x86_java_find_caller_of_leaving,
    .is_entering = jl_x86_java_is_entering,
    .step_entering = jl_x86_java_step_entering,
    .step_adapter = jl_x86_java_step_adapter,
    .step_compiled = jl_x86_java_step_compiled,
    .step_stub = jl_x86_java_step_stub,
};
