/*
 * Follows AArch64 code from a pc to its returns. A call that never returns leads into other code,
 * but that mostly shows: the way on from there returns through a link register that is stale.
 */
#ifndef JL_ARCH_AARCH64_ANALYSIS_FORWARD_H
#define JL_ARCH_AARCH64_ANALYSIS_FORWARD_H

#include "arch/analysis/answer.h"
#include "arch/analysis/decoder.h"

/* Adds the rules of the paths that cross the fewest calls. Those that cross none are certain. */
void jl_arm_search_forward(struct jl_decoder *decoder, struct jl_rule_set *rules, struct jl_pc pc,
                           bool may_cross_calls, struct jl_answer *answer);

#endif
