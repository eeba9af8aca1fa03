/* What the code of Maglev and Turbofan says of its function, its positions and its inlined calls.
 */
#ifndef JL_RUNTIMES_NODE_OPTIMISED_H
#define JL_RUNTIMES_NODE_OPTIMISED_H

#include "runtimes/node/code.h"

/* Fills in code that has its object, range and bytes. The shared may be 0. */
bool jl_v8_read_optimised(struct jl_v8_code_reader *reader, uint64_t shared,
                          struct jl_v8_code *code);

/* From the code's data for deoptimising. No other compilation of the isolate has it. */
uint32_t jl_v8_compilation_number(struct jl_v8_heap *heap, uint64_t data);

#endif
