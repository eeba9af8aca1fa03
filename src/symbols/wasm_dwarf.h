/* The DWARF of WebAssembly modules, by offsets in the file that holds them. */
#ifndef JL_SYMBOLS_WASM_DWARF_H
#define JL_SYMBOLS_WASM_DWARF_H

#include "symbols/dwarf_index.h"
#include "unwind/code_source.h"

enum jl_wasm_debug_section {
    JL_WASM_DEBUG_ABBREV,
    JL_WASM_DEBUG_ADDR,
    JL_WASM_DEBUG_INFO,
    JL_WASM_DEBUG_LINE,
    JL_WASM_DEBUG_LINE_STR,
    JL_WASM_DEBUG_RANGES,
    JL_WASM_DEBUG_RNGLISTS,
    JL_WASM_DEBUG_STR,
    JL_WASM_DEBUG_STR_OFFSETS,
    JL_WASM_DEBUG_COUNT
};

extern const char *const jl_wasm_debug_names[JL_WASM_DEBUG_COUNT];

struct jl_wasm_debug_data {
    uint64_t code_offset; /* of the code section's contents, from which its addresses count */
    struct jl_piece sections[JL_WASM_DEBUG_COUNT];
};

/* A component has several modules. Empty when zeroed. */
struct jl_wasm_dwarf {
    JL_ARRAY(struct jl_wasm_indexed_module) modules;
    size_t size; /* of its copies */
};

/* Copies the sections. */
void jl_wasm_dwarf_add(struct jl_wasm_dwarf *dwarf, const struct jl_wasm_debug_data *data);
void jl_wasm_dwarf_deinit(struct jl_wasm_dwarf *dwarf);

/*
 * As jl_dwarf_index_find, for an offset among those from which one function was compiled. If they
 * span several functions, the engine has inlined calls of which it kept no record, and it gives 0.
 * An offset of 0 gives the function with no line.
 */
size_t jl_wasm_dwarf_find(struct jl_wasm_dwarf *dwarf, struct jl_range span, uint32_t offset,
                          struct jl_source_frame *frames, size_t capacity);

#endif
