/* Steps over an AArch64 frame by the rules of analysis that the stack bears out. */
#ifndef JL_ARCH_AARCH64_ANALYSIS_STEPPER_H
#define JL_ARCH_AARCH64_ANALYSIS_STEPPER_H

#include "arch/aarch64/analysis/analyser.h"
#include "unwind/walk.h"

struct jl_arm_step {
    enum jl_ending ending;
    bool has_no_answer;            /* nothing was refuted or tied, so another method may try */
    const struct jl_rule *settled; /* the rule, if it rests on the code alone */
};

/* `offered` is the rule that the code's generator gave, or NULL. */
struct jl_arm_step jl_arm_step(struct jl_arm_analyser *analyser, struct jl_walk *walk,
                               const struct jl_rule *offered);

#endif
