/* The frame-pointer step, for code that cannot be analysed: on AArch64, or without its bytes. */
#ifndef JL_PIPELINE_FRAME_RECORDS_H
#define JL_PIPELINE_FRAME_RECORDS_H

#include "arch/x86_64/analysis/analyser.h"
#include "pipeline/state.h"

/* Steps by a rule if that leads to code, and otherwise leaves the walk where it is. */
enum jl_ending jl_step_to_code(struct jl_moment *moment, struct jl_walk *walk,
                               const struct jl_rule *rule);

/* Refuses where the frame pointer may be an ancestor's. The analyser is NULL on other CPUs. */
enum jl_ending jl_step_by_frame_record(struct jl_moment *moment, struct jl_walk *walk,
                                       struct jl_analyser *analyser);

#endif
