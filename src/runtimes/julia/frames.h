/* Frames of the code that Julia's JIT made, by the names, lines and unwind tables of its objects.
 */
#ifndef JL_RUNTIMES_JULIA_FRAMES_H
#define JL_RUNTIMES_JULIA_FRAMES_H

#include "runtimes/ops.h"

extern const struct jl_runtime_ops jl_julia_ops;

#endif
