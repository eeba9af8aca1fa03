/* The function names in a WebAssembly module's name section. */
#ifndef JL_RUNTIMES_NODE_WASM_NAMES_H
#define JL_RUNTIMES_NODE_WASM_NAMES_H

#include "base/hash.h"
#include "runtimes/ops.h"

/* Empty when zeroed. */
struct jl_wasm_names {
    struct jl_range source; /* where the process has them */
    unsigned char *bytes;
    struct jl_map offsets; /* by function index: one more than that of its name's length */
};

/* False if the module's bytes could not be read. One that has no names is no failure. */
bool jl_wasm_names_read(struct jl_wasm_names *names, const struct jl_runtime_host *host,
                        struct jl_range module);
void jl_wasm_names_deinit(struct jl_wasm_names *names);

/* Whether the process still has the same names there, going by both ends of the section. */
bool jl_wasm_names_are_current(const struct jl_wasm_names *names,
                               const struct jl_runtime_host *host);

/* The caller frees it. A function that has none is called by its index, as V8 does. */
char *jl_wasm_function_name(const struct jl_wasm_names *names, uint32_t index);

#endif
