/* What is known of the code blocks and built-in functions that were sampled, and their names. */
#ifndef JL_RUNTIMES_JAVASCRIPTCORE_CODES_H
#define JL_RUNTIMES_JAVASCRIPTCORE_CODES_H

#include "base/hash.h"
#include "runtimes/javascriptcore/cells.h"

/* One function in one tier. */
struct jl_jsc_code {
    uint32_t id;
    uint64_t key;
    struct jl_jsc_block block;
    struct jl_jsc_machine_code machine;
    struct jl_jsc_function function;
    bool is_used, is_freed, has_reused_address;
    uint64_t known_since, look_time;          /* between these, it was the block at its address */
    uint32_t predecessor;                     /* the id of what was there before, or 0 */
    struct jl_piece copy;                     /* of its machine code, once that is asked for */
    struct jl_map call_sites;                 /* to positions in `inlined`, plus 1 */
    JL_ARRAY(struct jl_jsc_function) inlined; /* chains, outermost first; each ends in no name */
};

/* Empty when zeroed, but for the heap's host. */
struct jl_jsc_codes {
    struct jl_jsc_heap heap;
    struct jl_map by_key, by_id;
    uint32_t last_id;
};

/* Ids below this are left to the caller. */
enum {
    JL_JSC_FIRST_CODE_ID = 8
};

void jl_jsc_codes_deinit(struct jl_jsc_codes *codes);
void jl_jsc_codes_sweep(struct jl_jsc_codes *codes);

/* The block at an address, or the one that was there at the last look; or NULL. */
struct jl_jsc_code *jl_jsc_code_at(struct jl_jsc_codes *codes, uint64_t address,
                                   bool is_interpreted);
/* For a frame with no block. NULL unless the function is written in native code. */
struct jl_jsc_code *jl_jsc_built_in_code(struct jl_jsc_codes *codes, uint64_t callee);

enum jl_jsc_place {
    JL_JSC_AT_CALL,          /* the frame's call site is the right one */
    JL_JSC_AT_POSSIBLE_CALL, /* it may be an earlier one */
    JL_JSC_BETWEEN_CALLS
};

/* A position for jl_give_frame. */
uint64_t jl_jsc_position(struct jl_jsc_codes *codes, struct jl_jsc_code *code, uint64_t address,
                         uint32_t call_site, enum jl_jsc_place place);
bool jl_jsc_describe(struct jl_jsc_codes *codes, uint32_t id, uint64_t position,
                     struct jl_frame_description *description);

#endif
