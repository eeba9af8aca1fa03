/* From a sample's registers or call chain to a sample in the profile. */
#ifndef JL_PIPELINE_STACKS_H
#define JL_PIPELINE_STACKS_H

#include "pipeline/state.h"

void jl_stacks_add_sample(struct jl_pipeline *pipeline, const struct jl_event *event);
void jl_stacks_add_wait(struct jl_pipeline *pipeline, const struct jl_event *event);

/* The stack whose locations are in the pipeline's path, innermost first. */
uint32_t jl_intern_path(struct jl_pipeline *pipeline);
void jl_stacks_add_unsampled(struct jl_pipeline *pipeline, const struct jl_event *event);

#endif
