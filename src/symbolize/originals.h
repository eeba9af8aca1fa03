/* Takes places in scripts through their source maps, which it finds and keeps. */
#ifndef JL_SYMBOLIZE_ORIGINALS_H
#define JL_SYMBOLIZE_ORIGINALS_H

#include "runtimes/ops.h"
#include "target/address_space.h"

/* Empty when zeroed. */
struct jl_originals {
    struct jl_map scripts, maps; /* processes that run one script share its map */
    size_t memory;
};

/* What it points to lasts until the next call. */
struct jl_original_place {
    const char *function, *function_file;
    uint32_t function_line;
    const char *file; /* a bundler can put code from another file into a function */
    uint32_t line;
    bool differs; /* from the place that the runtime gave, which is then worth keeping */
};

/* With no map that can be used, it gives the place itself, or no line if that would be false. */
struct jl_original_place jl_original_place(struct jl_originals *originals,
                                           const struct jl_address_space *space,
                                           const struct jl_source_place *place);

/* Forgets the maps that were not used since the last call. */
void jl_originals_sweep(struct jl_originals *originals);
void jl_originals_deinit(struct jl_originals *originals);

#endif
