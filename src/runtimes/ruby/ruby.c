#include "runtimes/runtime.h"

const struct jl_runtime jl_ruby_runtime = {.name = "Ruby"};
