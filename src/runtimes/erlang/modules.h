/*
 * Names and lines from the modules in memory. A module's code begins with a header that lists its
 * functions and points to its lines, and each function with its name.
 */
#ifndef JL_RUNTIMES_ERLANG_MODULES_H
#define JL_RUNTIMES_ERLANG_MODULES_H

#include "base/hash.h"
#include "runtimes/erlang/terms.h"

/* Empty when zeroed, but for the host of its atoms. */
struct jl_erlang_modules {
    struct jl_erlang_atoms atoms;
    JL_ARRAY(struct jl_erlang_module *) sorted;
    struct jl_map functions; /* by id */
    uint32_t last_id;
    struct jl_map misses; /* the addresses that were in no module at miss_time */
    uint64_t miss_time;
};

struct jl_erlang_place {
    uint32_t function; /* an id, or 0 for code that is no function's */
    const char *name;
    bool is_doubtful;
};

void jl_erlang_modules_deinit(struct jl_erlang_modules *modules);
void jl_erlang_modules_sweep(struct jl_erlang_modules *modules);

struct jl_erlang_place jl_erlang_place_at(struct jl_erlang_modules *modules, uint64_t address);
/* The bytes before the return address of a function with no frame pointer. False if not known. */
bool jl_erlang_frame_size(struct jl_erlang_modules *modules, uint32_t function, uint64_t pc,
                          uint64_t *size);

bool jl_erlang_describe(struct jl_erlang_modules *modules, uint32_t function, uint64_t address,
                        struct jl_frame_description *description);

#endif
