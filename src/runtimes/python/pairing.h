/* Puts each run of Python frames in the place of the native frame that is evaluating it. */
#ifndef JL_RUNTIMES_PYTHON_PAIRING_H
#define JL_RUNTIMES_PYTHON_PAIRING_H

#include "runtimes/python/chain.h"

/* What is known of the evaluator's machine code. */
struct jl_python_evaluator {
    const struct jl_runtime_host *host;
    struct jl_range parts[2]; /* the function, and its cold part if that has a symbol */
    struct jl_map calls;      /* the pairs of return address and frame size that it was seen with */
};

void jl_python_evaluator_init(struct jl_python_evaluator *evaluator,
                              const struct jl_runtime_host *host);
void jl_python_evaluator_deinit(struct jl_python_evaluator *evaluator);

size_t jl_python_count_evaluators(const struct jl_python_evaluator *evaluator,
                                  const struct jl_walk *walk);

/* As jl_runtime_ops.interleave. */
enum jl_ending jl_python_pair(struct jl_python_evaluator *evaluator, struct jl_script_chain *chain,
                              bool has_anchors, struct jl_walk *walk,
                              struct jl_runtime_output *output, enum jl_ending ending);

#endif
