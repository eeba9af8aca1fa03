/* Steps over frames for which no binary has a rule: generated code, and native code without CFI. */
#ifndef JL_UNWINDER_INFERENCE_H
#define JL_UNWINDER_INFERENCE_H

#include "unwinder/tables.h"

/* All that one unwinder has worked out about the code of one address space. */
struct jl_inference;

struct jl_inference *jl_inference_create(struct jl_tables *tables); /* borrows them */
void jl_inference_destroy(struct jl_inference *inference);

/* Call it before each sample. What it returns is for the CPU's own steps. */
struct jl_stepping *jl_inference_begin(struct jl_inference *inference,
                                       const struct jl_space_view *view);

/* Forgets everything if much of the code that it watches must be dead by now. */
void jl_inference_trim(struct jl_inference *inference);

/* Whether the bytes that can be read at an address may be other code than the sample ran. */
bool jl_inference_is_code_lost(struct jl_inference *inference, uint64_t address);

enum jl_ending jl_infer_step(struct jl_inference *inference, struct jl_walk *walk,
                             const struct jl_walk_callbacks *callbacks);

/*
 * Runs a walk. Where a binary's own rule leads nowhere, or needs a register that is not known,
 * that frame gets a second try by inference.
 */
enum jl_ending jl_infer_walk(struct jl_inference *inference, struct jl_walk *walk,
                             const struct jl_walk_callbacks *callbacks);

/* The function or range under which code with no bounds is shown. It holds the address. */
struct jl_range jl_infer_bounds(struct jl_inference *inference, uint64_t address);

#endif
