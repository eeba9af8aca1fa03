#include "runtimes/runtime.h"

const struct jl_runtime jl_julia_runtime = {.name = "Julia"};
