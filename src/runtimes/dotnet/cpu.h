/* What .NET's frame reader needs to know about a CPU. */
#ifndef JL_RUNTIMES_DOTNET_CPU_H
#define JL_RUNTIMES_DOTNET_CPU_H

#include "runtimes/ops.h"

struct jl_dotnet_cpu {
    /* Whether the code from a pc on can be followed to a return. */
    bool (*reaches_epilogue)(const struct jl_runtime_host *host, struct jl_pc pc);
    /* Steps over an OSR frame and the frame that it replaced. Returns false if it cannot. */
    bool (*step_osr)(const struct jl_runtime_host *host, struct jl_walk *walk,
                     enum jl_ending *ending);
};

extern const struct jl_dotnet_cpu jl_dotnet_x86_64;

/* NULL for a CPU whose frames are not known. */
static inline const struct jl_dotnet_cpu *jl_dotnet_cpu_for(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64 ? &jl_dotnet_x86_64 : NULL;
}

/* The variable that says where .NET is installed for one CPU. */
static inline const char *jl_dotnet_root_variable(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64 ? "DOTNET_ROOT_X64" : "DOTNET_ROOT_ARM64";
}

#endif
