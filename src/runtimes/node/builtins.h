/*
 * Names for the code that is built into V8, where no symbol gives them: in a stripped binary, and
 * in the copy that an isolate may keep near its own code. V8 has a list of the names, and each
 * isolate one of the addresses, in the same order.
 */
#ifndef JL_RUNTIMES_NODE_BUILTINS_H
#define JL_RUNTIMES_NODE_BUILTINS_H

#include "runtimes/node/heap.h"

enum {
    JL_V8_MAX_BUILTINS = 8192
};

struct jl_v8_builtin {
    uint32_t offset, size; /* the offset is from the first in V8's list */
    uint32_t number;
    char *name; /* as its symbol would be; NULL until it is asked for */
    struct jl_piece bytes;
};

/* Empty when zeroed. */
struct jl_v8_builtins {
    JL_ARRAY(struct jl_v8_builtin) sorted;
    JL_ARRAY(uint64_t) copies; /* where the first one is in each */
    uint64_t names;
    uint64_t addresses; /* from an isolate's root */
    uint64_t next_search_time;
    unsigned search_count;
};

void jl_v8_builtins_deinit(struct jl_v8_builtins *builtins);

/* The root is the value of V8's root register, or 0 or rubbish. Gives NULL outside of builtins. */
const struct jl_v8_builtin *jl_v8_builtin_at(struct jl_v8_builtins *builtins,
                                             struct jl_v8_heap *heap, uint64_t address,
                                             uint64_t root, uint32_t *offset);

#endif
