/*
 * A thread's chain of Python frames, as it was at the sample. It is cut into runs, each of which
 * one native call of the evaluator is running.
 */
#ifndef JL_RUNTIMES_PYTHON_CHAIN_H
#define JL_RUNTIMES_PYTHON_CHAIN_H

#include "runtimes/python/code.h"
#include "runtimes/script_runs.h"

/*
 * From 3.11 a run's anchor is an address in its evaluator's native frame. Before that it is the
 * run's one frame, plus JL_PYTHON_PAUSED for a generator that is not running. Either that passes a
 * throw on to the one that it awaits, and has no evaluator, or its evaluator is entering, leaving
 * or tracing it.
 */
struct jl_python_chain {
    struct jl_script_chain script;
    uint64_t outermost_self; /* the first local of its last frame, or 0 */
};

enum {
    JL_PYTHON_PAUSED = 1
};

static inline bool jl_python_is_paused(const struct jl_script_run *run)
{
    return run->anchor & JL_PYTHON_PAUSED;
}

void jl_python_read_chain(struct jl_python_code_finder *finder, uint64_t thread_state,
                          struct jl_python_chain *python_chain);

/* Makes each paused run a part of its caller's. */
void jl_python_join_paused_runs(struct jl_script_chain *chain);

/* Adds steps that note all that reading needs. The thread's state must be the last note. */
void jl_python_plan_chain(const struct jl_python_layout *layout, struct jl_plan_builder *plan);

#endif
