/* Lets the runtimes in a process step over their own frames, and name them. */
#ifndef JL_PIPELINE_RUNTIME_FRAMES_H
#define JL_PIPELINE_RUNTIME_FRAMES_H

#include "pipeline/names.h"

/* Returns false if no runtime claims the walk's newest frame. */
bool jl_runtime_step(struct jl_moment *moment, struct jl_walk *walk, enum jl_ending *ending);

/* The location of a frame that a runtime has tagged, or 0. */
uint32_t jl_runtime_location(struct jl_moment *moment, const struct jl_frame *frame,
                             struct jl_naming *naming);

/* Both accept NULL. */
/* Whether a runtime doubted a name of its own in the sample that is being added to the profile. */
bool jl_runtime_doubts_sample(const struct jl_moment *moment);

void jl_runtime_frames_forget_rows(struct jl_runtime_frames *frames);
void jl_runtime_frames_destroy(struct jl_runtime_frames *frames);

#endif
