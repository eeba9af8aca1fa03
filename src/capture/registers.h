/* User registers as the kernel stores them, in struct pt_regs and for ptrace alike. */
#ifndef JL_CAPTURE_REGISTERS_H
#define JL_CAPTURE_REGISTERS_H

#include "arch/cpu.h"

/* The word that holds a register, given its DWARF number; -1 if there is none. */
int jl_kernel_register_position(unsigned number);

/* For a 32-bit program, no register counts as known. */
struct jl_registers jl_registers_from_kernel(const void *words);

#endif
