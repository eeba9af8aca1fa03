/*
 * Steps over a frame that has no rule. The analyser's candidates are checked against the stack; if
 * it has none that holds, the frame's size is learned from the samples. In doubt, the walk ends.
 */
#ifndef JL_ARCH_X86_64_ANALYSIS_STEPPER_H
#define JL_ARCH_X86_64_ANALYSIS_STEPPER_H

#include "arch/x86_64/analysis/analyser.h"
#include "unwind/walk.h"

/* Call once before each sample's walk, or before its first step here. */
void jl_stepper_begin_sample(struct jl_analyser *analyser);

/*
 * For the callbacks' step. Look-aheads use the same callbacks on walks of their own, so this may be
 * entered again. `offered` is the rule that the code's generator gave, or NULL. Many such rules
 * describe only the body of a function, so for an interrupted frame the analysis comes first.
 */
enum jl_ending jl_stepper_step(struct jl_analyser *analyser, struct jl_walk *walk,
                               const struct jl_walk_callbacks *callbacks,
                               const struct jl_rule *offered);

/*
 * For a frame whose table says that it has no caller, although its code can return. It is a root
 * unless it has moved the stack, or a call that can have led to it is where its code would return.
 */
enum jl_ending jl_stepper_step_past_root(struct jl_analyser *analyser, struct jl_walk *walk,
                                         const struct jl_walk_callbacks *callbacks);

/*
 * After a step: its rule, if the step can be repeated unchecked whenever it leads from the same pc
 * to the same caller and the code is unchanged. Otherwise NULL.
 */
const struct jl_rule *jl_stepper_settled_rule(const struct jl_analyser *analyser);

/* Whether the bytes of a frame's code can be had. */
bool jl_stepper_has_code(struct jl_analyser *analyser, struct jl_pc pc);

bool jl_stepper_follows_call(struct jl_analyser *analyser, uint64_t address);

/* Whether a word of the stack is the address after a call that can have led to a pc. */
bool jl_stepper_may_return_to(struct jl_analyser *analyser, struct jl_pc pc, uint64_t word);

#endif
