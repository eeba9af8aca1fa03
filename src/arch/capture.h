/* How Linux hands over the registers of a CPU, for code that names no CPU. */
#ifndef JL_ARCH_CAPTURE_H
#define JL_ARCH_CAPTURE_H

#include "arch/cpu.h"

enum {
    JL_MAX_KERNEL_WORDS = 37,
    JL_SYSCALL_ARGUMENTS = 6
};

/* What a register of perf's may be, besides one with a DWARF number. */
enum {
    JL_PERF_PC = JL_REGISTER_COUNT,
    JL_PERF_UNUSED
};

/*
 * User registers as the kernel stores them, at the start of struct pt_regs and for ptrace alike.
 * Words past ptrace's are for what a tracer has to find out apart.
 */
struct jl_kernel_registers {
    uint64_t words[JL_MAX_KERNEL_WORDS];
};

/* What a tracer needs in order to restart a system call, or to make a thread run another. */
struct jl_syscall_layout {
    uint8_t number_word;      /* of the call that the thread is in; negative outside any */
    uint8_t next_number_word; /* from which the instruction takes the number */
    uint8_t result_word;
    uint8_t first_argument_word; /* of the call that the thread is in */
    bool is_forgotten;           /* the kernel fills in neither that nor the number */
    uint16_t signal_frame_depth; /* if so: from sp down to the registers that a signal saves */
    uint8_t instruction_size;
    uint32_t instruction;
};

struct jl_capture_cpu {
    const struct jl_cpu *cpu;
    const char *machine_names[2]; /* as uname gives them; NULL if unused */
    unsigned red_zone;            /* bytes below the stack pointer that a function may use */
    bool runs_i386;
    bool has_precise_pc; /* a precise hardware event notes its pc before the other registers */

    /* For each of perf's register numbers, the DWARF number. */
    const uint8_t *perf_registers;
    unsigned perf_register_count;
    /* Forgets the registers that a sample taken in the kernel only seems to have. May be NULL. */
    void (*forget_unreported)(struct jl_registers *registers);

    /* For each DWARF number, the word of jl_kernel_registers. */
    const uint8_t *register_words;
    unsigned register_count;
    unsigned pc_word;
    unsigned ptrace_word_count;
    unsigned thread_pointer_word;
    unsigned thread_pointer_regset; /* 0 if that word is among ptrace's */
    bool (*is_32_bit)(const uint64_t *words);

    uint8_t syscall_arguments[JL_SYSCALL_ARGUMENTS]; /* DWARF numbers */
    const struct jl_syscall_layout *syscalls;

    /* The counter that a jitdump may have for its times. NULL if none, and on any other host. */
    uint64_t (*read_tsc)(void);
};

#define JL_DECLARE_CAPTURE_CPU(name) extern const struct jl_capture_cpu jl_capture_##name;
JL_EACH_CPU(JL_DECLARE_CAPTURE_CPU)

#endif
