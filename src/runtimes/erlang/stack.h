/*
 * Each Erlang process has a stack of its own, at the end of its heap. Its code runs on that, and
 * moves to the scheduler's stack to call C.
 */
#ifndef JL_RUNTIMES_ERLANG_STACK_H
#define JL_RUNTIMES_ERLANG_STACK_H

#include "runtimes/ops.h"

extern const struct jl_runtime_ops jl_erlang_ops;

#endif
