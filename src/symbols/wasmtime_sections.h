/*
 * What Wasmtime adds to the ELF image of a compiled module. Its metadata is serialised Rust, whose
 * layout changes with most releases. So the two lists that are needed are searched for in it, and
 * believed only where they fit the sections that they describe.
 */
#ifndef JL_SYMBOLS_WASMTIME_SECTIONS_H
#define JL_SYMBOLS_WASMTIME_SECTIONS_H

#include "symbols/wasm_dwarf.h"

enum {
    JL_ELFOSABI_WASMTIME = 200
};

struct jl_wasmtime_sections {
    struct jl_piece address_map, metadata, names, dwarf;
};

void jl_wasmtime_sections_find(struct jl_wasmtime_sections *sections, struct jl_elf *elf);

/* The symbol of a module's own function: "wasm[MODULE]::function[INDEX]", and perhaps "::NAME". */
struct jl_wasmtime_symbol {
    uint32_t module, index;
    const char *name; /* or NULL */
};

bool jl_wasmtime_parse_symbol(const char *text, struct jl_wasmtime_symbol *symbol);

/* A symbol's name is cut at 96 bytes, and is ASCII with no spaces. The caller frees the whole one.
 */
char *jl_wasmtime_whole_name(const struct jl_wasmtime_sections *sections,
                             const struct jl_wasmtime_symbol *symbol);

/*
 * The offset in the .wasm file from which an instruction was compiled. Both arguments are offsets
 * in .text. Cranelift gives none for much that it rewrites, and then this is the last one before
 * that in the function, or 0.
 */
uint32_t jl_wasmtime_wasm_offset(const struct jl_wasmtime_sections *sections, uint64_t function,
                                 uint64_t instruction, bool *is_approximate);

/* From the least of those offsets for a range of .text to past the greatest. Empty if it has none.
 */
struct jl_range jl_wasmtime_wasm_span(const struct jl_wasmtime_sections *sections,
                                      struct jl_range text);

/* Adds the module's DWARF, which the image has if the engine keeps details for backtraces. */
void jl_wasmtime_add_dwarf(const struct jl_wasmtime_sections *sections,
                           struct jl_wasm_dwarf *dwarf);

#endif
