#include "arch/x86_64/registers.h"
#include "arch/capture.h"
#include "arch/x86_64/capture/pt_regs.h"
#include "base/array.h"

/* Words of struct user_regs_struct, which begins as struct pt_regs does. */
enum {
    RAX_WORD = 10,
    RDI_WORD = 14,
    ORIG_RAX_WORD,
    RIP_WORD,
    CS_WORD,
    FS_BASE_WORD = 21,
    PTRACE_WORDS = 27
};

enum {
    SEGMENT_FOR_32_BITS = 0x23
};

/* After the pc come the flags and six segment registers. */
static const uint8_t perf_registers[] = {
    JL_X86_RAX,     JL_X86_RBX,     JL_X86_RCX,     JL_X86_RDX,     JL_X86_RSI,     JL_X86_RDI,
    JL_X86_RBP,     JL_X86_RSP,     JL_PERF_PC,     JL_PERF_UNUSED, JL_PERF_UNUSED, JL_PERF_UNUSED,
    JL_PERF_UNUSED, JL_PERF_UNUSED, JL_PERF_UNUSED, JL_PERF_UNUSED, JL_X86_R8,      JL_X86_R9,
    JL_X86_R10,     JL_X86_R11,     JL_X86_R12,     JL_X86_R13,     JL_X86_R14,     JL_X86_R15,
};

static const uint8_t register_words[] = {
    [JL_X86_R15] = 0,  [JL_X86_R14] = 1,  [JL_X86_R13] = 2,        [JL_X86_R12] = 3,
    [JL_X86_RBP] = 4,  [JL_X86_RBX] = 5,  [JL_X86_R11] = 6,        [JL_X86_R10] = 7,
    [JL_X86_R9] = 8,   [JL_X86_R8] = 9,   [JL_X86_RAX] = RAX_WORD, [JL_X86_RCX] = 11,
    [JL_X86_RDX] = 12, [JL_X86_RSI] = 13, [JL_X86_RDI] = RDI_WORD, [JL_X86_RSP] = JL_PT_REGS_SP,
};

static const struct jl_syscall_layout syscalls = {
    .number_word = ORIG_RAX_WORD,
    .next_number_word = RAX_WORD,
    .result_word = RAX_WORD,
    .first_argument_word = RDI_WORD,
    .instruction_size = 2,
    .instruction = 0x050f, /* syscall; after int 0x80 the calls have other numbers */
};

/*
 * When an NMI samples the x86 kernel, perf_get_regs_user reports the registers that a system call
 * need not save as -1. Kernels before 4.18 do the same to rbp.
 */
static void forget_unreported_registers(struct jl_registers *registers)
{
    uint32_t saved = jl_cpu_x86_64.callee_saved & registers->known, unreported = 0;
    for (unsigned number = 0; number < JL_REGISTER_COUNT; number++)
        if ((saved >> number & 1) && registers->value[number] == UINT64_MAX)
            unreported |= UINT32_C(1) << number;
    if ((saved & ~unreported & ~(1u << JL_X86_RBP)) == 0)
        registers->known &= ~unreported;
}

static bool is_32_bit(const uint64_t *words)
{
    return (uint16_t)words[CS_WORD] == SEGMENT_FOR_32_BITS;
}

#ifdef __x86_64__
static uint64_t read_tsc(void)
{
    return __builtin_ia32_rdtsc();
}
#endif

const struct jl_capture_cpu jl_capture_x86_64 = {
    .cpu = &jl_cpu_x86_64,
    .machine_names = {"x86_64"},
    .red_zone = JL_RED_ZONE,
    .runs_i386 = true,
    .has_precise_pc = true,
    .perf_registers = perf_registers,
    .perf_register_count = JL_COUNT_OF(perf_registers),
    .forget_unreported = forget_unreported_registers,
    .register_words = register_words,
    .register_count = JL_COUNT_OF(register_words),
    .pc_word = RIP_WORD,
    .ptrace_word_count = PTRACE_WORDS,
    .thread_pointer_word = FS_BASE_WORD,
    .is_32_bit = is_32_bit,
    .syscall_arguments = {JL_X86_RDI, JL_X86_RSI, JL_X86_RDX, JL_X86_R10, JL_X86_R8, JL_X86_R9},
    .syscalls = &syscalls,
#ifdef __x86_64__
    .read_tsc = read_tsc,
#endif
};
