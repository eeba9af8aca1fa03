/* Turns states into rules, and rules into states. */
#ifndef JL_ARCH_X86_64_ANALYSIS_DERIVE_H
#define JL_ARCH_X86_64_ANALYSIS_DERIVE_H

#include "arch/analysis/answer.h"
#include "arch/x86_64/analysis/state.h"

/* The rule at a point, from the state there of an analysis that began at the entry. */
bool jl_rule_from_entry(const struct jl_state *state, bool prefers_rsp, struct jl_rule *rule);

/* The reverse, so that such an analysis can begin at any point whose rule is known. */
bool jl_state_from_rule(const struct jl_rule *rule, struct jl_state *state);

struct jl_path_notes {
    uint32_t popped;     /* bytes of arguments that the path drops by moving the return address */
    bool loses_register; /* that an analysis from the entry would find */
};

/* The rule at the start of a path, from the state at its end and the rule that holds there. */
bool jl_rule_before_path(const struct jl_state *state, const struct jl_rule *later,
                         struct jl_rule *rule, struct jl_path_notes *notes);

/* A bit for each register that must stay as it is for a rule to go on holding. */
uint32_t jl_rule_inputs(const struct jl_rule *rule);

/* The frame's size with its return address, if the rule is a plain offset from rsp; else 0. */
uint32_t jl_rule_frame_size(const struct jl_rule *rule);

#endif
