/* The frames that an exit from optimised code would rebuild: V8's "translations", from V8 12. */
#ifndef JL_RUNTIMES_NODE_DEOPT_FRAMES_H
#define JL_RUNTIMES_NODE_DEOPT_FRAMES_H

#include "runtimes/node/layout.h"

struct jl_v8_deopt_opcodes {
    uint8_t count;       /* 0 if they were not found */
    uint8_t frame_count; /* the first so many begin a frame */
    uint8_t operands[64];
};

void jl_v8_find_deopt_opcodes(const struct jl_runtime_host *host,
                              struct jl_v8_deopt_opcodes *opcodes);

struct jl_v8_deopt_frame {
    uint32_t literal;         /* its shared, among the code's literals */
    uint32_t bytecode_offset; /* UINT32_MAX at the function's entry */
};

/* The frames of scripts, outermost first, of the list at an offset. Returns 0 if it is faulty. */
size_t jl_v8_decode_deopt_frames(const struct jl_v8_deopt_opcodes *opcodes, struct jl_piece lists,
                                 uint32_t offset, struct jl_v8_deopt_frame *frames,
                                 size_t capacity);

#endif
