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
    /*
     * For a function with no frame pointer. For each byte of its code that begins an instruction,
     * sets 1 + the words above the stack pointer before the return address. Others stay 0.
     */
    void (*measure_frames)(const struct jl_piece *code, size_t entry, uint16_t *depths);
};

extern const struct jl_erlang_cpu jl_erlang_x86_64;

/* NULL for a CPU whose frames are not known. */
static inline const struct jl_erlang_cpu *jl_erlang_cpu_for(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64 ? &jl_erlang_x86_64 : NULL;
}

#endif
