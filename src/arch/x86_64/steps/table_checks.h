/* The places where a binary's unwind tables, taken at their word, give a wrong caller or root. */
#ifndef JL_ARCH_X86_64_STEPS_TABLE_CHECKS_H
#define JL_ARCH_X86_64_STEPS_TABLE_CHECKS_H

#include "arch/steps/steps.h"

enum jl_return_kind jl_x86_classify_return(struct jl_stepping *stepping,
                                           const struct jl_place *place, uint64_t address);
bool jl_x86_contradicts_rule(struct jl_stepping *stepping, const struct jl_place *place,
                             struct jl_pc pc, const struct jl_rule *rule);
bool jl_x86_is_new_thread(struct jl_stepping *stepping, const struct jl_registers *registers);

#endif
