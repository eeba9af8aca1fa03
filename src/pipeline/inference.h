/* Steps over frames for which no binary has a rule: generated code, and native code without CFI. */
#ifndef JL_PIPELINE_INFERENCE_H
#define JL_PIPELINE_INFERENCE_H

#include "pipeline/state.h"

enum jl_ending jl_infer_step(struct jl_moment *moment, struct jl_walk *walk);

/*
 * Runs a walk. Where a binary's own rule leads nowhere, or needs a register that is not known,
 * that frame gets a second try by inference.
 */
enum jl_ending jl_infer_walk(struct jl_moment *moment, struct jl_walk *walk,
                             const struct jl_guide *guide);

/* The function or range under which code with no name is shown. It holds the address. */
void jl_infer_bounds(struct jl_moment *moment, uint64_t address, uint64_t *start, uint64_t *end);

void jl_inference_destroy(struct jl_inference_state *state); /* accepts NULL */

#endif
