#include "arch/aarch64/registers.h"

const struct jl_cpu jl_cpu_aarch64 = {
    .arch = JL_ARCH_AARCH64,
    .sp = JL_ARM_SP,
    .fp = JL_ARM_FP,
    .return_column = JL_ARM_LR,
    .has_link_register = true,
    .callee_saved = 0x7ffu << 19, /* x19 to x29 */
#ifdef __APPLE__
    .code_mask = UINT64_MAX >> 17,
#else
    .code_mask = UINT64_MAX >> 16,
#endif
};
