/* Where AArch64 code changes stacks, and where a stack begins. Tables often say nothing of either.
 */
#ifndef JL_ARCH_AARCH64_STEPS_TABLE_CHECKS_H
#define JL_ARCH_AARCH64_STEPS_TABLE_CHECKS_H

#include "arch/steps/steps.h"

enum jl_return_kind jl_arm_classify_return(struct jl_stepping *stepping,
                                           const struct jl_place *place, uint64_t address);
bool jl_arm_contradicts_rule(struct jl_stepping *stepping, const struct jl_place *place,
                             struct jl_pc pc, const struct jl_rule *rule);
bool jl_arm_is_new_thread(struct jl_stepping *stepping, const struct jl_registers *registers);

#endif
