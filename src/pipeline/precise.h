/* Walks precise x86-64 samples, whose registers are from a later moment than their pc. */
#ifndef JL_PIPELINE_PRECISE_H
#define JL_PIPELINE_PRECISE_H

#include "pipeline/state.h"

enum jl_ending jl_walk_precise_sample(struct jl_moment *moment, struct jl_walk *walk,
                                      const struct jl_walk_callbacks *guide,
                                      enum jl_pc_timing timing);

#endif
