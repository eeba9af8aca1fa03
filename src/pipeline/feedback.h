/* Tells a sampler that copies memory what walks need and the stack pointer does not lead to. */
#ifndef JL_PIPELINE_FEEDBACK_H
#define JL_PIPELINE_FEEDBACK_H

#include "pipeline/state.h"

/* After a mapping was added. If it is the program of a runtime with a plan, that is passed on. */
void jl_feed_back_mapping(struct jl_pipeline *pipeline, struct jl_space *space, uint64_t start);

/* After a walk from registers. */
void jl_feed_back_walk(struct jl_pipeline *pipeline, const struct jl_event *sample,
                       const struct jl_walk *walk, enum jl_ending ending);

#endif
