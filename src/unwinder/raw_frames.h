/* Turns the addresses that a walk found into frames that say which code they were in. */
#ifndef JL_UNWINDER_RAW_FRAMES_H
#define JL_UNWINDER_RAW_FRAMES_H

#include "trace/trace.h"
#include "unwinder/sites.h"

#define JL_LABEL_EXITING (JL_LABEL_GAP - 1)

struct jl_trace_builder {
    struct jl_raw_frame *frames;
    struct jl_extent *extents;
    size_t count, capacity;
};

void jl_trace_builder_init(struct jl_trace_builder *builder, size_t capacity);
void jl_trace_builder_deinit(struct jl_trace_builder *builder);

/* The chain and the walk must fit between them. The trace lasts until the next call. */
struct jl_trace jl_trace_build(struct jl_trace_builder *builder, struct jl_sites *sites,
                               const struct jl_chain *kernel, const struct jl_walk *walk,
                               enum jl_ending ending);

#endif
