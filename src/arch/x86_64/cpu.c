#include "arch/x86_64/registers.h"

const struct jl_cpu jl_cpu_x86_64 = {
    .arch = JL_ARCH_X86_64,
    .sp = JL_X86_RSP,
    .fp = JL_X86_RBP,
    .return_column = JL_X86_RIP,
    .callee_saved = 1u << JL_X86_RBX | 1u << JL_X86_RBP | 0xfu << JL_X86_R12,
    .code_mask = UINT64_MAX,
};
