/* The vDSO's exported functions are often a single jump to a body whose symbol was stripped. */
#ifndef JL_SYMBOLS_VDSO_H
#define JL_SYMBOLS_VDSO_H

#include "symbols/elf_file.h"
#include "symbols/symbol_table.h"
#include "unwind/cfi.h"

/* Gives each such body the names of the function that jumps to it. The table is not yet sorted. */
void jl_add_vdso_bodies(const struct jl_elf *elf, const struct jl_cfi *cfi,
                        struct jl_symbol_table *functions);

#endif
