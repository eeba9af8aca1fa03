/*
 * Without --interpreted-frames-native-stack all of V8's interpreted frames return to one builtin.
 * Each holds the address of its bytecode, though, and the perf map names that.
 */
#ifndef JL_RUNTIMES_NODE_INTERPRETER_H
#define JL_RUNTIMES_NODE_INTERPRETER_H

#include "runtimes/ops.h"

extern const struct jl_runtime_ops jl_v8_ops;

#endif
