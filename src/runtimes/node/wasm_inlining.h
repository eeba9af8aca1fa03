/*
 * The calls that Turbofan has inlined into a WebAssembly function. V8 notes positions only for
 * calls and traps, so they are known at a return address and not at any instruction.
 */
#ifndef JL_RUNTIMES_NODE_WASM_INLINING_H
#define JL_RUNTIMES_NODE_WASM_INLINING_H

#include "runtimes/node/positions.h"

/* Empty when zeroed. */
struct jl_wasm_inlining {
    JL_ARRAY(struct jl_wasm_inlined_call {
        uint32_t index;  /* of the function */
        uint32_t caller; /* the call that it is in, from 1; or 0 */
        char *name;      /* for the reader to fill in; it is freed with the rest */
    })
    calls;
    struct jl_v8_positions positions;
};

/* Leaves it empty unless both tables are sound. */
void jl_wasm_inlining_decode(struct jl_wasm_inlining *inlining, const struct jl_v8_layout *layout,
                             struct jl_piece positions, struct jl_piece calls, uint32_t code_size);
void jl_wasm_inlining_deinit(struct jl_wasm_inlining *inlining);

/* Adds the functions around the call instruction that holds an offset, outermost first. */
void jl_wasm_add_inlined_places(const struct jl_wasm_inlining *inlining, uint32_t offset,
                                struct jl_frame_description *description);

#endif
