/* One compilation of a function, as bytecode or machine code, copied out of the heap. */
#ifndef JL_RUNTIMES_NODE_CODE_H
#define JL_RUNTIMES_NODE_CODE_H

#include "runtimes/node/cpu.h"
#include "runtimes/node/deopt_frames.h"
#include "runtimes/node/functions.h"
#include "runtimes/node/positions.h"

enum {
    JL_V8_EXIT_SIZE = 4
};

enum jl_v8_code_kind {
    JL_V8_BYTECODE,
    JL_V8_BASELINE,
    JL_V8_MAGLEV,
    JL_V8_TURBOFAN,
    JL_V8_JS_TO_WASM,
    JL_V8_REGEXP,
    JL_V8_BUILTIN_COPY, /* of the interpreter's entry, for --interpreted-frames-native-stack */
    JL_V8_STUB,
};

struct jl_v8_code {
    enum jl_v8_code_kind kind;
    struct jl_range range;
    uint64_t header, object; /* where the instructions are kept, and what describes them */
    uint64_t shared, stamp;
    struct jl_v8_function *function; /* NULL for a regular expression or a stub */
    char *pattern;                   /* of a regular expression, once it is found */
    struct jl_piece bytes;           /* of machine code, unless it was wiped */
    struct jl_v8_positions positions;
    JL_ARRAY(struct jl_v8_inlined_call {
        struct jl_v8_function *function; /* NULL if it could not be read */
        struct jl_v8_position caller;
    })
    inlined;
    bool is_sparse; /* its positions are those of its exits, and exact only at their calls */
    bool has_inlining, has_lines; /* set only if it is sparse */
    bool is_prologue_known;
    uint32_t prologue;
    bool is_entered_in_a_loop; /* on-stack replacement: it takes over a frame that is there */
    uint32_t exits_start;      /* of the calls into the deoptimiser at its end */
    uint32_t lazy_exits_start, lazy_exit_size;
    JL_ARRAY(uint32_t) lazy_returns; /* the return address that each lazy exit stands in for */
    uint32_t last_return;            /* the offset that was last found to follow a call */

    /* The rest is the cache's. */
    uint32_t serial, predecessor;
    uint64_t first_seen, checked, confirmed, lost, searched; /* look times */
    uint64_t closure; /* of the last frame in which it was confirmed */
    bool is_in_use;
};

struct jl_v8_code_reader {
    struct jl_v8_heap *heap;
    const struct jl_v8_cpu *cpu;
    struct jl_v8_functions functions;
    struct jl_v8_bytecode_sizes sizes;
    struct jl_v8_deopt_opcodes opcodes;
    bool has_sought_sizes, has_sought_opcodes;
};

void jl_v8_code_destroy(struct jl_v8_code *code);

/* False if no call returns to this offset: the frame is then of other code in the same place. */
bool jl_v8_code_may_return_to(struct jl_v8_code *code, const struct jl_cpu *cpu, uint32_t offset);

/* Fills in the places of an offset, and whether they are approximate. */
void jl_v8_code_places(const struct jl_v8_code *code, uint32_t offset, bool is_return,
                       struct jl_frame_description *description);

#endif
