#ifndef JL_ARCH_AARCH64_BINARY_DISASSEMBLY_H
#define JL_ARCH_AARCH64_BINARY_DISASSEMBLY_H

#include "arch/binary.h"

/* A word that Capstone does not know is shown as an assembler would take it. */
bool jl_arm_disassemble(struct jl_piece code, struct jl_instruction_text *out);

#endif
