#include "runtimes/runtime.h"

const struct jl_runtime jl_go_runtime = {.name = "Go"};
