/* The registers of x86-64, by their DWARF numbers. */
#ifndef JL_ARCH_X86_64_REGISTERS_H
#define JL_ARCH_X86_64_REGISTERS_H

#include "arch/cpu.h"

enum {
    JL_X86_RAX,
    JL_X86_RDX,
    JL_X86_RCX,
    JL_X86_RBX,
    JL_X86_RSI,
    JL_X86_RDI,
    JL_X86_RBP,
    JL_X86_RSP,
    JL_X86_R8,
    JL_X86_R9,
    JL_X86_R10,
    JL_X86_R11,
    JL_X86_R12,
    JL_X86_R13,
    JL_X86_R14,
    JL_X86_R15,
    JL_X86_RIP
};

#endif
