/*
 * Rules for the AArch64 code of one address space, from the code alone; stepper.h checks them
 * against a real stack. Results are worked out on first use and cached until the code changes.
 */
#ifndef JL_ARCH_AARCH64_ANALYSIS_ANALYSER_H
#define JL_ARCH_AARCH64_ANALYSIS_ANALYSER_H

#include "arch/analysis/answer.h"
#include "arch/analysis/cache.h"

enum {
    JL_ARM_WORK_PER_SAMPLE = 2000 /* instructions: a ceiling, far above what a warm cache needs */
};

struct jl_arm_analyser {
    struct jl_code_source source;
    struct jl_decoder decoder;
    struct jl_analysis_cache *cache;
};

/* Copies source and borrows rules. It must then stay where it is. */
void jl_arm_analyser_init(struct jl_arm_analyser *analyser, const struct jl_code_source *source,
                          struct jl_rule_set *rules);
void jl_arm_analyser_deinit(struct jl_arm_analyser *analyser);

/* Work is unlimited until the first grant. Answers last until the next one. */
void jl_arm_analyser_grant(struct jl_arm_analyser *analyser, uint64_t instructions);

bool jl_arm_has_code(struct jl_arm_analyser *analyser, struct jl_pc pc);
const struct jl_answer *jl_arm_answer(struct jl_arm_analyser *analyser, struct jl_pc pc);

/* The rule at a pc if its function was entered at an address, which only a stack can tell. */
const struct jl_rule *jl_arm_rule_if_entered_at(struct jl_arm_analyser *analyser, uint64_t entry,
                                                uint64_t address);

/* Narrows a range to the function around an address, or to a run of code that belongs together. */
void jl_arm_group(struct jl_arm_analyser *analyser, uint64_t address, struct jl_range *group);

#endif
