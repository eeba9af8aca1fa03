/* The start of the kernel's struct pt_regs on AArch64, in words. BPF programs include this too. */
#ifndef JL_ARCH_AARCH64_CAPTURE_PT_REGS_H
#define JL_ARCH_AARCH64_CAPTURE_PT_REGS_H

enum {
    JL_PT_REGS_SP = 31,
    JL_PT_REGS_WORDS = 34,
    JL_RED_ZONE = 0
};

#endif
