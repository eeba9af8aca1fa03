/* Turns states into rules. */
#ifndef JL_ARCH_AARCH64_ANALYSIS_DERIVE_H
#define JL_ARCH_AARCH64_ANALYSIS_DERIVE_H

#include "arch/aarch64/analysis/state.h"

enum jl_arm_sp_use {
    JL_ARM_SP_FIRST,
    JL_ARM_SP_LAST,
    JL_ARM_SP_NEVER
};

/* The rule at a point, from the state there of an analysis that began at the entry. */
bool jl_arm_rule_from_entry(const struct jl_arm_state *state, enum jl_arm_sp_use use,
                            struct jl_rule *rule);

/* The rule at the start of a path, from the state in which it returns through a register. */
bool jl_arm_rule_from_return(const struct jl_arm_state *state, unsigned link, struct jl_rule *rule);

#endif
