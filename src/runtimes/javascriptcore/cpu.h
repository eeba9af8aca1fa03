/* What the reader of JavaScriptCore's frames needs to know about a CPU. */
#ifndef JL_RUNTIMES_JAVASCRIPTCORE_CPU_H
#define JL_RUNTIMES_JAVASCRIPTCORE_CPU_H

#include "runtimes/ops.h"

struct jl_jsc_cpu {
    /* Where in a segment of the engine's binary the interpreter is. Empty if it is not there. */
    struct jl_range (*find_interpreter)(const struct jl_piece *segment);
    /* Where an interrupted function's frame is, if the frame pointer is its caller's; or 0. */
    uint64_t (*unlinked_frame)(const struct jl_runtime_host *host, const struct jl_walk *walk);
    /* Whether the code just before a return address writes that call site into its frame. */
    bool (*notes_call_site)(const struct jl_runtime_host *host, uint64_t return_address,
                            uint32_t call_site);
};

extern const struct jl_jsc_cpu jl_jsc_x86_64;

/* NULL for a CPU whose frames are not known. */
static inline const struct jl_jsc_cpu *jl_jsc_cpu_for(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64 ? &jl_jsc_x86_64 : NULL;
}

#endif
