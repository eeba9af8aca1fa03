/* What .NET's frame reader needs to know about a CPU. */
#ifndef JL_RUNTIMES_DOTNET_CPU_H
#define JL_RUNTIMES_DOTNET_CPU_H

#include "runtimes/ops.h"

enum jl_clr_stub {
    JL_CLR_NO_STUB,
    JL_CLR_DISPATCH_STUB,
    JL_CLR_WRITE_BARRIER,
    JL_CLR_STUB_COUNT
};

struct jl_dotnet_cpu {
    /* A function's unwind data, and what it says of an offset in the function. */
    struct jl_piece (*copy_unwind_data)(const struct jl_runtime_host *host, uint64_t address);
    bool (*is_in_prologue)(const struct jl_piece *data, uint32_t offset);
    bool (*rule_from_unwind_data)(const struct jl_piece *data, uint32_t offset,
                                  struct jl_rule *rule);
    /* False unless the function has begun to take down its frame. */
    bool (*rule_in_epilogue)(const struct jl_piece *function, uint64_t pc, struct jl_rule *rule);
    /* For code that is in none of the runtime's sections. */
    enum jl_clr_stub (*recognise_stub)(const struct jl_runtime_host *host, uint64_t address);

    /* These two are for a runtime that is not read. */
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
