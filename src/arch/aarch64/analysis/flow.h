/* Follows an AArch64 function from its entry, for the rule at each of its instructions. */
#ifndef JL_ARCH_AARCH64_ANALYSIS_FLOW_H
#define JL_ARCH_AARCH64_ANALYSIS_FLOW_H

#include "arch/analysis/cache.h"

enum {
    JL_ARM_MAX_FUNCTION_SIZE = 256 << 10
};

/* What else lies within a function's bounds. */
enum jl_arm_extent {
    JL_ARM_ALONE,
    JL_ARM_WITH_LEAVES, /* they end at the next prologue */
    JL_ARM_WITH_ANY
};

struct jl_arm_function {
    struct jl_range bounds; /* from the entry */
    enum jl_arm_extent extent;
    bool is_generated;
};

/*
 * Gives the cache the rows that it finds. They are assumed, and not certain, if the code neither
 * saves the link register nor returns through it: such code may run in another function's frame.
 */
void jl_arm_follow_function(struct jl_decoder *decoder, struct jl_analysis_cache *cache,
                            struct jl_arm_function function);

#endif
