/* Julia's linker names, in its JIT's objects, its system and package images, and its jitdump. */
#ifndef JL_RUNTIMES_JULIA_NAMES_H
#define JL_RUNTIMES_JULIA_NAMES_H

#include "runtimes/runtime.h"

bool jl_julia_parse_name(const char *raw_name, struct jl_code_name *name);

#endif
