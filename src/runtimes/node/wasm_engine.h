/* What WebAssembly code a process has now, which is a little after the sample. */
#ifndef JL_RUNTIMES_NODE_WASM_ENGINE_H
#define JL_RUNTIMES_NODE_WASM_ENGINE_H

#include "runtimes/node/wasm_inlining.h"
#include "runtimes/node/wasm_layout.h"

struct jl_wasm_engine;

struct jl_wasm_engine *jl_wasm_engine_create(const struct jl_runtime_host *host);
void jl_wasm_engine_destroy(struct jl_wasm_engine *engine);

/* A binary with no symbols is searched for the engine only after this sign that it is in use. */
void jl_wasm_engine_expect_code(struct jl_wasm_engine *engine);

/* Reads little for an address that is not WebAssembly's, and mostly nothing. */
bool jl_wasm_engine_find(struct jl_wasm_engine *engine, uint64_t address,
                         struct jl_wasm_header *code);

/* The caller frees it. NULL if the module cannot be read. */
char *jl_wasm_engine_name(struct jl_wasm_engine *engine, const struct jl_wasm_header *code);

/* Leaves it empty if the code has no inlined calls, or they cannot be read. */
void jl_wasm_engine_read_inlining(struct jl_wasm_engine *engine, const struct jl_v8_layout *layout,
                                  const struct jl_wasm_header *code,
                                  struct jl_wasm_inlining *inlining);

/* Whether code that was found earlier is still there, with that name. */
bool jl_wasm_engine_still_has(struct jl_wasm_engine *engine, const struct jl_wasm_header *code,
                              const char *name);

#endif
