#include <elf.h>

#include "arch/aarch64/capture/pt_regs.h"
#include "arch/capture.h"
#include "base/array.h"

enum {
    PC_WORD = 32,
    STATE_WORD,
    THREAD_POINTER_WORD,
    NUMBER_WORD,
    FIRST_ARGUMENT_WORD,
    STATE_FOR_32_BITS = 0x10
};

/* DWARF, perf and the kernel all put x0 to x30 first, and then sp. */
static const uint8_t registers_in_order[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                             11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                             22, 23, 24, 25, 26, 27, 28, 29, 30, 31, JL_PERF_PC};

static bool is_32_bit(const uint64_t *words)
{
    return words[STATE_WORD] & STATE_FOR_32_BITS;
}

static const struct jl_syscall_layout syscalls = {
    .number_word = NUMBER_WORD,
    .next_number_word = 8,
    .result_word = 0,
    .first_argument_word = FIRST_ARGUMENT_WORD,
    .is_forgotten = true,
    .signal_frame_depth = 16 + 4688 - 312, /* a frame record, and rt_sigframe from its x0 on */
    .instruction_size = 4,
    .instruction = 0xd4000001, /* svc #0 */
};

const struct jl_capture_cpu jl_capture_aarch64 = {
    .cpu = &jl_cpu_aarch64,
    .machine_names = {"aarch64", "arm64"},
    .red_zone = JL_RED_ZONE,
    .perf_registers = registers_in_order,
    .perf_register_count = JL_COUNT_OF(registers_in_order),
    .register_words = registers_in_order,
    .register_count = JL_REGISTER_COUNT,
    .pc_word = PC_WORD,
    .ptrace_word_count = JL_PT_REGS_WORDS,
    .thread_pointer_word = THREAD_POINTER_WORD,
    .thread_pointer_regset = NT_ARM_TLS,
    .is_32_bit = is_32_bit,
    .syscall_arguments = {0, 1, 2, 3, 4, 5},
    .syscalls = &syscalls,
};
