/* The symbol tables of an ELF file, and the stubs that have none. */
#ifndef JL_SYMBOLS_ELF_SYMBOLS_H
#define JL_SYMBOLS_ELF_SYMBOLS_H

#include "symbols/elf_file.h"
#include "symbols/symbol_table.h"
#include "unwind/cfi.h"

struct jl_elf_symbols {
    struct jl_elf *elf;
    Elf_Data *entries;
    struct jl_piece names; /* ends in a NUL */
    bool is_dynamic;
};

/* The type is SHT_SYMTAB or SHT_DYNSYM. The latter needs no section headers. */
bool jl_elf_symbols_open(struct jl_elf *elf, uint32_t type, struct jl_elf_symbols *symbols);

/* The value of an entry of the dynamic segment, or 0. */
uint64_t jl_elf_dynamic_value(const struct jl_elf *elf, int64_t tag);

/* Returns a symbol's name, or NULL past the end. */
const char *jl_elf_symbol(const struct jl_elf_symbols *symbols, size_t index, GElf_Sym *symbol);

bool jl_elf_symbols_find(const struct jl_elf_symbols *symbols, const char *name,
                         struct jl_symbol *symbol);

/* Those that state no size go to unsized, where they reach to the end of their section for now. */
void jl_elf_symbols_add_functions(const struct jl_elf_symbols *symbols,
                                  struct jl_symbol_table *sized, struct jl_symbol_table *unsized);

/* Ends each unsized symbol where the next symbol or FDE begins, and sorts both tables. */
void jl_settle_symbols(struct jl_symbol_table *sized, struct jl_symbol_table *unsized,
                       const struct jl_cfi *cfi);

/* Names PLT stubs after what they jump to. Functions gives the names of indirect functions. */
void jl_add_plt_stubs(struct jl_elf *elf, struct jl_symbol_table *functions,
                      struct jl_symbol_table *stubs);
bool jl_is_in_plt(const struct jl_elf *elf, uint64_t address);

#endif
