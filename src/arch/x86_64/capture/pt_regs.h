/* The kernel's struct pt_regs on x86-64, in words. BPF programs include this too. */
#ifndef JL_ARCH_X86_64_CAPTURE_PT_REGS_H
#define JL_ARCH_X86_64_CAPTURE_PT_REGS_H

enum {
    JL_PT_REGS_SP = 19,
    JL_PT_REGS_WORDS = 21,
    JL_RED_ZONE = 128
};

#endif
