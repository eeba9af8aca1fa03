/* V8's tables from offsets in code to offsets in a script's text. */
#ifndef JL_RUNTIMES_NODE_POSITIONS_H
#define JL_RUNTIMES_NODE_POSITIONS_H

#include "runtimes/node/heap.h"

struct jl_v8_position {
    uint32_t offset;   /* in the text, or UINT32_MAX */
    uint32_t inlining; /* which inlined call it is in, from 1; or 0 */
};

/* A position holds from its start up to the next one's. Empty when zeroed. */
struct jl_v8_positions {
    JL_ARRAY(struct jl_v8_position_row {
        uint32_t start;
        struct jl_v8_position position;
    })
    rows;
};

/* The length of each bytecode: count of them for single operands, then double, then quadruple. */
struct jl_v8_bytecode_sizes {
    uint32_t count; /* 0 if they were not found */
    uint8_t sizes[3 * 256];
};

void jl_v8_find_bytecode_sizes(const struct jl_runtime_host *host,
                               struct jl_v8_bytecode_sizes *sizes);

struct jl_v8_position jl_v8_unpack_position(uint64_t packed);

/* These leave the positions empty if the table does not fit code of this size. */
void jl_v8_decode_positions(const struct jl_v8_layout *layout, struct jl_piece table,
                            uint32_t code_size, struct jl_v8_positions *positions);
void jl_v8_read_positions(struct jl_v8_heap *heap, uint64_t table, uint64_t code_size,
                          struct jl_v8_positions *positions);
/* Turns the positions of bytecode into those of its baseline code, given that code's own table. */
void jl_v8_map_to_baseline(const struct jl_v8_bytecode_sizes *sizes, struct jl_piece bytecode,
                           struct jl_piece table, uint32_t code_size,
                           struct jl_v8_positions *positions);

/* NULL before the first. */
const struct jl_v8_position_row *jl_v8_position_at(const struct jl_v8_positions *positions,
                                                   uint32_t offset);

#endif
