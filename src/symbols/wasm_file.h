/* The core modules in a .wasm file, which is a module or a component. It borrows the bytes. */
#ifndef JL_SYMBOLS_WASM_FILE_H
#define JL_SYMBOLS_WASM_FILE_H

#include "base/cursor.h"
#include "symbols/wasm_dwarf.h"

#define JL_WASM_MAGIC "\0asm"

struct jl_wasm_module {
    struct jl_wasm_debug_data debug;
    struct jl_cursor code, function_names; /* each begins with its count */
};

struct jl_wasm_file {
    JL_ARRAY(struct jl_wasm_module) modules; /* in the file's order */
};

/* Damage ends the list. Returns whether any module has DWARF. */
bool jl_wasm_file_parse(struct jl_wasm_file *file, const unsigned char *bytes, size_t size);
void jl_wasm_file_deinit(struct jl_wasm_file *file);

/* Takes a size and that many bytes: a name, a function's body or a section's contents. */
bool jl_wasm_take_sized(struct jl_cursor *cursor, struct jl_cursor *contents);

#endif
