/*
 * Lines and inlined calls by address. It has three levels, each read when an address first falls
 * into it: the file's units, a unit's functions, and the calls inlined into a function.
 */
#ifndef JL_SYMBOLS_DWARF_INDEX_H
#define JL_SYMBOLS_DWARF_INDEX_H

#include "symbols/elf_file.h"
#include "symbols/symbol.h"

struct jl_dwarf_index;

/*
 * Borrows the files. Shared is dwz's and package is the .dwp; both may be NULL. Returns NULL if
 * there is no usable DWARF.
 */
struct jl_dwarf_index *jl_dwarf_index_create(struct jl_elf *debug, struct jl_elf *shared,
                                             struct jl_elf *package);
void jl_dwarf_index_destroy(struct jl_dwarf_index *index); /* accepts NULL */

/* As jl_image_symbol_at, for a function that no symbol covers. */
bool jl_dwarf_index_function(struct jl_dwarf_index *index, uint64_t address,
                             struct jl_symbol *symbol);

/* As jl_image_source_at. */
size_t jl_dwarf_index_find(struct jl_dwarf_index *index, uint64_t address,
                           struct jl_source_frame *frames, size_t capacity);

#endif
