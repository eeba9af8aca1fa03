/* Locations of the frames that a runtime gave, which it also describes. */
#ifndef JL_SYMBOLIZE_RUNTIME_FRAMES_H
#define JL_SYMBOLIZE_RUNTIME_FRAMES_H

#include "runtimes/runtime_set.h"
#include "symbolize/originals.h"
#include "symbolize/source_stamps.h"

/* Empty when zeroed, but for the first two. */
struct jl_runtime_names {
    const struct jl_period *period;
    struct jl_source_stamps *stamps;
    struct jl_map codes, locations;
    struct jl_originals originals;
};

/* At the end of a period. The source maps that it used are kept for the next. */
void jl_runtime_names_clear(struct jl_runtime_names *names);
void jl_runtime_names_deinit(struct jl_runtime_names *names);

uint32_t jl_runtime_location(struct jl_runtime_names *names, struct jl_runtime_set *runtimes,
                             const struct jl_space_view *view, const struct jl_raw_frame *frame);

#endif
