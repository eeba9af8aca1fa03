/*
 * A thread's chain of Python frames, as it was at the sample. It is cut into runs, each of which
 * one native call of the evaluator is running.
 */
#ifndef JL_RUNTIMES_PYTHON_CHAIN_H
#define JL_RUNTIMES_PYTHON_CHAIN_H

#include "runtimes/python/code.h"

struct jl_python_frame {
    const struct jl_python_function *function; /* NULL if it cannot be confirmed */
    uint32_t line;
};

struct jl_python_run {
    size_t first, count; /* its frames */
    /* From 3.11, an address in its evaluator's native frame. Before that, its one frame. */
    uint64_t anchor;
    /*
     * Before 3.11: a generator that is not running. Either it passes a throw on to the one that it
     * awaits, and has no evaluator, or its evaluator is entering, leaving or tracing it.
     */
    bool is_paused;
};

/* Both lists are innermost first. */
struct jl_python_chain {
    JL_ARRAY(struct jl_python_frame) frames;
    JL_ARRAY(struct jl_python_run) runs;
    bool is_whole;           /* else there are more runs, which could not be read */
    uint64_t outermost_self; /* the first local of its last frame, or 0 */
};

void jl_python_read_chain(struct jl_python_code_finder *finder, uint64_t thread_state,
                          struct jl_python_chain *chain);

/* Makes each paused run a part of its caller's. */
void jl_python_join_paused_runs(struct jl_python_chain *chain);

/* Adds steps that note all that reading needs. The thread's state must be the last note. */
void jl_python_plan_chain(const struct jl_python_layout *layout, struct jl_plan_builder *plan);

#endif
