/* What the AArch64 steps keep about one address space. */
#ifndef JL_ARCH_AARCH64_STEPS_STATE_H
#define JL_ARCH_AARCH64_STEPS_STATE_H

#include "arch/aarch64/analysis/analyser.h"
#include "arch/steps/steps.h"

struct jl_arm_steps_state {
    struct jl_arm_analyser analyser;
    uint64_t sample_number; /* of the last that was given its share of work */
    const struct jl_rule *settled_rule;
};

/* Made on first use. */
struct jl_arm_steps_state *jl_arm_steps_state(struct jl_stepping *stepping);
void jl_arm_forget(struct jl_stepping *stepping);
void jl_arm_destroy(struct jl_stepping *stepping);

static inline struct jl_arm_analyser *jl_arm_analyser_of(struct jl_stepping *stepping)
{
    return &jl_arm_steps_state(stepping)->analyser;
}

bool jl_arm_may_return_to(struct jl_stepping *stepping, struct jl_pc pc, uint64_t word);
bool jl_arm_follows_call(struct jl_stepping *stepping, uint64_t address);

#endif
