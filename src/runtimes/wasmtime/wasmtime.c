#include "runtimes/runtime.h"

const struct jl_runtime jl_wasmtime_runtime = {.name = "Wasmtime"};
