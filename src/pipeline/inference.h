/* Steps over frames for which no binary has a rule: generated code, and native code without CFI. */
#ifndef JL_PIPELINE_INFERENCE_H
#define JL_PIPELINE_INFERENCE_H

#include "arch/x86_64/analysis/analyser.h"
#include "pipeline/state.h"

/* The analyser of the moment's address space. NULL where the code is not x86-64. */
struct jl_analyser *jl_inference_analyser(struct jl_moment *moment);

/* On x86-64: a cache for the walk of 32-bit code, which is emptied when the mappings change. */
struct jl_map *jl_inference_i386_frames(struct jl_moment *moment);

/* Whether the bytes that can be read at an address may be other code than the sample ran. */
bool jl_inference_is_code_lost(struct jl_moment *moment, uint64_t address);

enum jl_ending jl_infer_step(struct jl_moment *moment, struct jl_walk *walk);

/*
 * Runs a walk. Where a binary's own rule leads nowhere, or needs a register that is not known,
 * that frame gets a second try by inference.
 */
enum jl_ending jl_infer_walk(struct jl_moment *moment, struct jl_walk *walk,
                             const struct jl_walk_callbacks *guide);

/* The function or range under which code with no name is shown. It holds the address. */
void jl_infer_bounds(struct jl_moment *moment, uint64_t address, uint64_t *start, uint64_t *end);

void jl_inference_destroy(struct jl_inference_state *state); /* accepts NULL */

#endif
