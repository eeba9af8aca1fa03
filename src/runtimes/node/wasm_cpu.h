/* What the reader of WebAssembly needs to know about a CPU. */
#ifndef JL_RUNTIMES_NODE_WASM_CPU_H
#define JL_RUNTIMES_NODE_WASM_CPU_H

#include "runtimes/ops.h"

enum jl_wasm_frame {
    JL_WASM_HAS_NO_FRAME,
    JL_WASM_HAS_FRAME,
    JL_WASM_MAY_HAVE_FRAME /* which is for analysis to find out */
};

/*
 * From V8 11 a Liftoff function may begin by calling a builtin that sets up the function's frame.
 * It returns with other stack and frame pointers than it was given, which misleads analysis.
 */
struct jl_wasm_cpu {
    /* The address of the global that a function only loads and returns, or 0. */
    uint64_t (*global_of_getter)(const struct jl_runtime_host *host, uint64_t getter);

    /* The rest is NULL where V8's reader finds callers from the code, as it does a stub's. */

    /* The return address of such a call in the code at this address, and the builtin; or 0. */
    uint64_t (*find_set_up)(const struct jl_runtime_host *host, uint64_t code,
                            struct jl_range *builtin);

    /* Sets the builtin if an instruction is in its usual path, as the first sample may be. */
    void (*recognise_set_up)(const struct jl_runtime_host *host, uint64_t address,
                             struct jl_range *builtin);
    enum jl_wasm_frame (*frame_at)(struct jl_piece code, struct jl_pc pc, bool calls_set_up);

    /*
     * Leaves the function as it was on entry, whatever the builtin has done of its frame. It fails
     * if the builtin is not as expected.
     */
    enum jl_ending (*step_out_of_set_up)(const struct jl_runtime_host *host, struct jl_walk *walk,
                                         uint64_t builtin);
    enum jl_ending (*step_from_entry)(struct jl_walk *walk); /* and from a jump table */
    enum jl_ending (*step_by_frame_pointer)(struct jl_walk *walk);
};

extern const struct jl_wasm_cpu jl_wasm_x86_64, jl_wasm_aarch64;

/* NULL for a CPU whose code is not known. */
static inline const struct jl_wasm_cpu *jl_wasm_cpu_for(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64    ? &jl_wasm_x86_64
           : arch == JL_ARCH_AARCH64 ? &jl_wasm_aarch64
                                     : NULL;
}

#endif
