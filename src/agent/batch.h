/* The functions of one call, made ready for the outputs. Its memory serves call after call. */
#ifndef JL_AGENT_BATCH_H
#define JL_AGENT_BATCH_H

#include "agent/code.h"
#include "agent/unwind_data.h"
#include "base/array.h"

/* Empty when zeroed. */
struct jl_batch {
    JL_ARRAY(struct jl_jit_code *) codes;
    JL_ARRAY(struct jl_jit_code) storage;
    JL_ARRAY(struct jitlens_function) resized; /* for callers with another version's struct */
    struct jl_unwind_encoder encoder;
};

/* Checks every function and fills codes, which borrow from functions. needs: jl_output_need. */
enum jitlens_status jl_batch_prepare(struct jl_batch *batch,
                                     const struct jitlens_function *functions, size_t count,
                                     unsigned needs);

/* Ends a call, and gives memory back if the call was a large one. */
void jl_batch_finish(struct jl_batch *batch);
void jl_batch_deinit(struct jl_batch *batch);

#endif
