/* The order in which the ways of stepping over a frame are tried. */
#ifndef JL_PIPELINE_GUIDE_H
#define JL_PIPELINE_GUIDE_H

#include "pipeline/state.h"

/* Walks the moment's address space. A frame's label is its location in the profile, or 0. */
struct jl_walk_callbacks jl_guide_for(struct jl_moment *moment);

/* The rule that a binary gives for a pc: from its tables, or as a signal return or its entry. */
const struct jl_rule *jl_native_rule(struct jl_moment *moment, const struct jl_place *place,
                                     struct jl_pc pc);

/* The rule that the generator's own unwind data gives for an address in its code, or NULL. */
const struct jl_rule *jl_generated_rule(struct jl_moment *moment, struct jl_generated_code *code,
                                        uint64_t address);

/* Whether there was code at an address: in a mapping, or named by a map or dump. */
bool jl_moment_has_code_at(const struct jl_moment *moment, uint64_t address);

/*
 * Copies code as it was at the moment, as nearly as can be known: from the binary, the live
 * process, or the jitdump. Returns how many of the bytes could be had.
 */
size_t jl_moment_read_code(const struct jl_moment *moment, uint64_t address, void *out,
                           size_t size);

#endif
