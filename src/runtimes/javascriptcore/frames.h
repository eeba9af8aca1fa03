/*
 * JavaScriptCore's frames are the same in every tier: a frame record, and above it the code block,
 * the function object and the number of the call site that is being run.
 */
#ifndef JL_RUNTIMES_JAVASCRIPTCORE_FRAMES_H
#define JL_RUNTIMES_JAVASCRIPTCORE_FRAMES_H

#include "runtimes/ops.h"

extern const struct jl_runtime_ops jl_jsc_ops;

#endif
