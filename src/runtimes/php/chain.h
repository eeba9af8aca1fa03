/*
 * PHP's chain of frames as it was at a sample. It is cut into runs, each of which one native call
 * of execute_ex is running. A run's anchor is its innermost frame that is no built-in function's.
 */
#ifndef JL_RUNTIMES_PHP_CHAIN_H
#define JL_RUNTIMES_PHP_CHAIN_H

#include "runtimes/php/functions.h"
#include "runtimes/script_runs.h"

struct jl_php_chain {
    struct jl_script_chain script;
    size_t own_run_count; /* the later runs resumed this fiber, and have other native stacks */
    /* The first frame that is no built-in function's. If it has no code, the index is not set. */
    struct jl_php_function running_function;
    size_t running_index;
};

void jl_php_read_chain(struct jl_php_finder *finder, struct jl_php_chain *chain);

/* Adds steps that note all that reading needs. */
void jl_php_plan_chain(const struct jl_php_layout *layout, struct jl_plan_builder *plan);

#endif
