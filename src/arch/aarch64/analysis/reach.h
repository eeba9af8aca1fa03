/* Whether the call before a return address can have led to a pc. */
#ifndef JL_ARCH_AARCH64_ANALYSIS_REACH_H
#define JL_ARCH_AARCH64_ANALYSIS_REACH_H

#include "arch/analysis/cache.h"

enum jl_arm_link {
    JL_ARM_NO_CALL,
    JL_ARM_LEADS_ELSEWHERE,
    JL_ARM_MAY_LEAD, /* its target is not known, or jumps through a register */
    JL_ARM_LEADS,
    JL_ARM_LEADS_UNCALLED /* by a way that leaves the link register as it is */
};

enum jl_arm_link jl_arm_link_between(struct jl_decoder *decoder, struct jl_analysis_cache *cache,
                                     uint64_t return_address, struct jl_pc pc);

/* Without a search: JL_ARM_NO_CALL, or JL_ARM_MAY_LEAD with the target or 0. */
enum jl_arm_link jl_arm_call_before(struct jl_decoder *decoder, struct jl_analysis_cache *cache,
                                    uint64_t return_address, uint64_t *target);

#endif
