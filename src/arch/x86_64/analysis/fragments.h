/*
 * A compiler moves rare paths to a far part of the binary, where many end in a call that never
 * returns. Only the jump that leads to such a fragment tells what frame it runs in.
 */
#ifndef JL_ARCH_X86_64_ANALYSIS_FRAGMENTS_H
#define JL_ARCH_X86_64_ANALYSIS_FRAGMENTS_H

#include "arch/x86_64/analysis/flow.h"

/* The rule at a jump in the fragment's parent, or NULL. It may call jl_fragments_answer again. */
typedef const struct jl_rule *jl_parent_rule(void *context, uint64_t jump);

struct jl_fragments;

/* Borrows flow and context. */
struct jl_fragments *jl_fragments_create(struct jl_flow *flow, jl_parent_rule *parent_rule,
                                         void *context);
void jl_fragments_destroy(struct jl_fragments *fragments);

/* Adds a candidate if the pc is in a fragment. A parent is never taken for a fragment itself. */
void jl_fragments_answer(struct jl_fragments *fragments, struct jl_pc pc,
                         const struct jl_code_facts *facts, struct jl_answer *answer);

#endif
