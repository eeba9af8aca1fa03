/* Finds the .wasm file that a running module was compiled from, since Wasmtime drops its DWARF. */
#ifndef JL_TARGET_WASM_SEARCH_H
#define JL_TARGET_WASM_SEARCH_H

#include "symbols/jit_object.h"
#include "target/identity.h"

/*
 * It looks at the files that the process's arguments name, then at the .wasm files beside those and
 * in its working directory. A file must not have been written after the module was loaded, which
 * was by loaded_by. Returns how many bytes the object has grown by.
 */
size_t jl_add_module_file(struct jl_jit_object *object, const struct jl_identity *process,
                          const struct jl_host *host, uint64_t loaded_by);

#endif
