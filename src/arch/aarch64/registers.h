/* The registers of AArch64, by their DWARF numbers. */
#ifndef JL_ARCH_AARCH64_REGISTERS_H
#define JL_ARCH_AARCH64_REGISTERS_H

#include "arch/cpu.h"

enum {
    JL_ARM_FP = 29,
    JL_ARM_LR = 30,
    JL_ARM_SP = 31
};

#endif
