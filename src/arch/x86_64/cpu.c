#include "arch/x86_64/effect.h"
#include "arch/x86_64/registers.h"

static const uint8_t x86_signal_order[] = {
    JL_X86_R8,  JL_X86_R9,  JL_X86_R10, JL_X86_R11, JL_X86_R12, JL_X86_R13, JL_X86_R14, JL_X86_R15,
    JL_X86_RDI, JL_X86_RSI, JL_X86_RBP, JL_X86_RBX, JL_X86_RDX, JL_X86_RAX, JL_X86_RCX};

const struct jl_cpu jl_cpu_x86_64 = {
    .arch = JL_ARCH_X86_64,
    .title = "x86-64",
    .elf_machine = 62,
    .sp = JL_X86_RSP,
    .fp = JL_X86_RBP,
    .return_column = JL_X86_RIP,
    .register_count = JL_X86_R15 + 1,
    .callee_saved = 1u << JL_X86_RBX | 1u << JL_X86_RBP | 0xfu << JL_X86_R12,
    .code_mask = UINT64_MAX,
    .instruction_alignment = 1,
    .max_call_size = 8,
    .effect_of = jl_x86_effect_of,
    .find_epilogue = jl_x86_find_epilogue,
    .stub_jump = {{0xff, 0x25}, 2, .max_instructions = 1}, /* jmp *offset(%rip) */
    .signal_return = {.code = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05},
                      .code_size = 9,
                      .first_slot = 40,
                      .order = x86_signal_order,
                      .register_count = sizeof x86_signal_order},
};
