#include "arch/aarch64/effect.h"
#include "arch/aarch64/registers.h"

const struct jl_cpu jl_cpu_aarch64 = {
    .arch = JL_ARCH_AARCH64,
    .title = "AArch64",
    .elf_machine = 183,
    .sp = JL_ARM_SP,
    .fp = JL_ARM_FP,
    .return_column = JL_ARM_LR,
    .register_count = JL_ARM_SP + 1,
    .has_link_register = true,
    .can_sign_returns = true,
    .callee_saved = 0x7ffu << 19, /* x19 to x29 */
#ifdef __APPLE__
    .code_mask = UINT64_MAX >> 17,
#else
    .code_mask = UINT64_MAX >> 16,
#endif
    .instruction_alignment = 4,
    .max_call_size = 4,
    .effect_of = jl_arm_effect_of,
    .find_epilogue = jl_arm_find_epilogue,
    .stub_jump = {{0x20, 0x02, 0x1f, 0xd6}, 4, .max_instructions = 5}, /* br x17 */
    .signal_return = {.code = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4},
                      .code_size = 8,
                      .first_slot = 312,
                      .register_count = JL_ARM_SP},
};
