/* What a Go binary's pclntab says about an address: its function, lines, inlined calls and frame.
 */
#ifndef JL_SYMBOLS_GO_TABLE_H
#define JL_SYMBOLS_GO_TABLE_H

#include "symbols/elf_file.h"
#include "symbols/symbol.h"

struct jl_go_table;

/* Borrows the file. Returns NULL if it holds no Go code. */
struct jl_go_table *jl_go_table_create(const struct jl_elf *elf);
void jl_go_table_destroy(struct jl_go_table *table); /* accepts NULL */

/* As jl_image_symbol_at, jl_image_source_at and jl_image_go_frame_at. */
bool jl_go_symbol_at(struct jl_go_table *table, uint64_t address, struct jl_symbol *symbol);
size_t jl_go_source_at(struct jl_go_table *table, uint64_t address, struct jl_source_frame *frames,
                       size_t capacity);
bool jl_go_frame_at(const struct jl_go_table *table, uint64_t address, struct jl_go_frame *frame);

/* A function by its name, and not the wrapper of that name that adapts it to another ABI. */
bool jl_go_find_function(struct jl_go_table *table, const char *name, struct jl_symbol *symbol);

#endif
