/* Frames of WebAssembly, named from the process's memory. */
#ifndef JL_RUNTIMES_NODE_WASM_H
#define JL_RUNTIMES_NODE_WASM_H

#include "runtimes/node/layout.h"

/* Set in the object of every frame that is given here, and to be set in no other. */
#define JL_WASM_OBJECT (UINT32_C(1) << 31)

struct jl_wasm;

/* Borrows both. The layout need not be filled in until the first frame. */
struct jl_wasm *jl_wasm_create(const struct jl_runtime_host *host,
                               const struct jl_v8_layout *layout);
void jl_wasm_destroy(struct jl_wasm *wasm);

enum jl_wasm_step {
    JL_WASM_OTHER_CODE,
    JL_WASM_NAMED,  /* it gave a frame, and leaves the step to the general unwinder */
    JL_WASM_ENDING, /* it set the ending, or JL_STEPPED */
};

/* Ask it first about every frame in generated code or in a builtin. */
enum jl_wasm_step jl_wasm_unwind(struct jl_wasm *wasm, struct jl_walk *walk,
                                 struct jl_runtime_output *output, enum jl_ending *ending);

bool jl_wasm_symbolize(struct jl_wasm *wasm, uint32_t object, uint64_t position,
                       struct jl_frame_description *description);
void jl_wasm_sweep(struct jl_wasm *wasm);

#endif
