/*
 * Puts each run of PHP frames in the place of its evaluator: a call of execute_ex, or the compiled
 * code that is running in that call's native frame.
 */
#ifndef JL_RUNTIMES_PHP_PAIRING_H
#define JL_RUNTIMES_PHP_PAIRING_H

#include "runtimes/php/chain.h"

struct jl_php_evaluators {
    const struct jl_runtime_host *host;
    struct jl_range interpreter;
    struct jl_range callers[3];
    struct jl_map frame_sizes; /* by the return addresses that evaluators were seen with */
    JL_ARRAY(size_t) found;    /* their places in the last walk */
};

void jl_php_evaluators_init(struct jl_php_evaluators *evaluators,
                            const struct jl_runtime_host *host);
void jl_php_evaluators_deinit(struct jl_php_evaluators *evaluators);

/* How to step over the body of execute_ex, or NULL. */
const struct jl_rule *jl_php_interpreter_rule(const struct jl_php_evaluators *evaluators);

/* Whether an evaluator can return to this place. */
bool jl_php_calls_evaluator(const struct jl_php_evaluators *evaluators, struct jl_pc pc);

void jl_php_find_evaluators(struct jl_php_evaluators *evaluators, const struct jl_walk *walk);

/* `own_frame` is what the innermost of those found has in its frame register, or 0. */
void jl_php_pair(const struct jl_php_evaluators *evaluators, const struct jl_php_chain *chain,
                 uint64_t own_frame, struct jl_walk *walk, struct jl_runtime_output *output,
                 enum jl_ending ending);

#endif
