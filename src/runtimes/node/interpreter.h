/*
 * Without --interpreted-frames-native-stack all of V8's interpreted frames return to one builtin.
 * Each holds the address of its bytecode, though, and the perf map names that.
 */
#ifndef JL_RUNTIMES_NODE_INTERPRETER_H
#define JL_RUNTIMES_NODE_INTERPRETER_H

#include "runtimes/ops.h"

/* For a frame of that builtin, where the heap cannot be read. False if the map has no name. */
bool jl_v8_give_mapped_bytecode(const struct jl_runtime_host *host, const struct jl_walk *walk,
                                struct jl_runtime_output *output);

#endif
