/* V8's frames are on the native stack. This names them, and steps over those of scripts. */
#ifndef JL_RUNTIMES_NODE_FRAMES_H
#define JL_RUNTIMES_NODE_FRAMES_H

#include "runtimes/ops.h"

extern const struct jl_runtime_ops jl_v8_ops;

#endif
