#include "runtimes/node/cpu.h"

/* Frames are named as on any CPU, and the general unwinder steps over them by their records. */
const struct jl_v8_cpu jl_v8_aarch64 = {
    .registers = {.root = 26, .closure = 1, .bytecode = 20, .bytecode_offset = 19},
};
