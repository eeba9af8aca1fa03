/*
 * Rules for the x86-64 code of one address space, from the code alone; stepper.h checks them
 * against a real stack. The analyser owns one of each analysis, and chooses which to ask about a
 * pc. Results are worked out on first use and cached until the code changes.
 */
#ifndef JL_ARCH_X86_64_ANALYSIS_ANALYSER_H
#define JL_ARCH_X86_64_ANALYSIS_ANALYSER_H

#include "arch/analysis/answer.h"
#include "unwind/code_source.h"

struct jl_analyser;

/* Copies source and borrows rules. */
struct jl_analyser *jl_analyser_create(const struct jl_code_source *source,
                                       struct jl_rule_set *rules);
void jl_analyser_destroy(struct jl_analyser *analyser); /* accepts NULL */

/*
 * For a return address, callee is the pc of the frame that returns to it, if that is known: a
 * callee may drop its arguments. The answer lasts until the next grant.
 */
const struct jl_answer *jl_analyser_answer(struct jl_analyser *analyser, struct jl_pc pc,
                                           const struct jl_pc *callee);

/* A rule that needs only rsp, for when the register that the usual one needs is lost; or NULL. */
const struct jl_rule *jl_analyser_rule_by_rsp(struct jl_analyser *analyser, struct jl_pc pc);

/* Whether rsp at a pc no longer follows from rsp at its function's entry, since it was loaded. */
bool jl_is_on_moved_stack(struct jl_analyser *analyser, struct jl_pc pc);

/*
 * The function around a frame that has no name, or else a run of code that belongs together. The
 * address is the frame's pc, or the last byte of its call. False if the code cannot be read.
 */
bool jl_analyser_group(struct jl_analyser *analyser, uint64_t address, struct jl_range *group);

/* Drops all that was worked out for the pages of a range, since its code has changed. */
void jl_analyser_forget(struct jl_analyser *analyser, struct jl_range range);

/*
 * Work is measured in instructions decoded. It is unlimited until the first grant; from then on,
 * code that is new gets no answer while the budget is used up.
 */
void jl_analyser_grant(struct jl_analyser *analyser, uint64_t instructions);
uint64_t jl_analyser_work(const struct jl_analyser *analyser);

/* For the stepper. */

bool jl_analyser_has_code(struct jl_analyser *analyser, struct jl_pc pc);
bool jl_analyser_saw_adoption(const struct jl_analyser *analyser); /* see search.h */
const struct jl_call_checker *jl_analyser_calls(const struct jl_analyser *analyser);
struct jl_lookahead_pool *jl_analyser_lookaheads(const struct jl_analyser *analyser);

#endif
