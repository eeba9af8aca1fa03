/*
 * Which code a frame ran. The heap is read a little after the sample, and meanwhile the collector
 * may have moved or freed the code, and put other code in its place.
 */
#ifndef JL_RUNTIMES_NODE_CODE_CACHE_H
#define JL_RUNTIMES_NODE_CODE_CACHE_H

#include "runtimes/node/code_reader.h"

enum {
    JL_V8_FIRST_SERIAL = 1 << 16
};

struct jl_v8_placed_code {
    uint64_t end; /* the code's, here so that a search touches no other memory */
    struct jl_v8_code *code;
};

/* Empty when zeroed, but for the reader's heap and CPU. */
struct jl_v8_code_cache {
    struct jl_v8_code_reader reader;
    JL_ARRAY(struct jl_v8_placed_code) machine_code; /* the latest at each address, in order */
    struct jl_map bytecode;                          /* the same, by its object */
    struct jl_map by_serial;
    struct jl_map misses; /* how far into each page this look has found nothing */
    uint64_t misses_look_time;
    uint64_t restless_until[2]; /* scripts have been seen to come and go; by their is_made */
    uint32_t serial_count;
    size_t copied_bytes;
};

void jl_v8_code_cache_deinit(struct jl_v8_code_cache *cache);

/* What a sample shows of a frame. */
struct jl_v8_clues {
    uint64_t closure;          /* in its slot, or 0. A frame being built has its caller's. */
    uint64_t entering_closure; /* in its register, or 0 */
    bool is_caller;
};

/* The code that is there now, else that which was there last; or NULL. */
struct jl_v8_code *jl_v8_machine_code_at(struct jl_v8_code_cache *cache, uint64_t address,
                                         const struct jl_v8_clues *clues);
struct jl_v8_code *jl_v8_bytecode_at(struct jl_v8_code_cache *cache, uint64_t bytecode,
                                     const struct jl_v8_clues *clues);

/* Goes from such code to that of the sample's time. Here the closure must be the frame's, or 0. */
struct jl_v8_code *jl_v8_code_at_sample(struct jl_v8_code_cache *cache, struct jl_v8_code *code,
                                        uint64_t address, const struct jl_v8_clues *clues,
                                        bool *is_doubtful);

/* Gives code a new serial, because it is now described in another way. */
void jl_v8_code_renew(struct jl_v8_code_cache *cache, struct jl_v8_code *code);
struct jl_v8_code *jl_v8_code_by_serial(const struct jl_v8_code_cache *cache, uint32_t serial);

/* Frees what is not in use, and leaves the rest marked as not in use. */
void jl_v8_code_cache_sweep(struct jl_v8_code_cache *cache);

#endif
