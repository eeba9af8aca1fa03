/* What Erlang's frame reader needs to know about a CPU. */
#ifndef JL_RUNTIMES_ERLANG_CPU_H
#define JL_RUNTIMES_ERLANG_CPU_H

#include "runtimes/ops.h"

struct jl_erlang_cpu {
    /* Whether the function at an address begins by setting up a frame pointer. */
    bool (*begins_with_frame)(const struct jl_runtime_host *host, uint64_t address);
    /* The slot of an interrupted function's return address, or 0 if its frame pointer is set. */
    uint64_t (*frameless_return_slot)(const struct jl_runtime_host *host,
                                      const struct jl_walk *walk);
};

extern const struct jl_erlang_cpu jl_erlang_x86_64;

/* NULL for a CPU whose frames are not known. */
static inline const struct jl_erlang_cpu *jl_erlang_cpu_for(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64 ? &jl_erlang_x86_64 : NULL;
}

#endif
