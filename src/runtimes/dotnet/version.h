/*
 * Which .NET a process runs, or a command will. Before 10.0.10, and in the first previews of 11,
 * writing a stub to the perf map can deadlock with the garbage collector (dotnet/runtime#128401).
 */
#ifndef JL_RUNTIMES_DOTNET_VERSION_H
#define JL_RUNTIMES_DOTNET_VERSION_H

#include "runtimes/runtime.h"

struct jl_dotnet_version {
    unsigned major, minor, patch; /* major 0: not known */
    bool is_early_preview;        /* of 11, from before the fix */
    bool may_need_map; /* it is built into a program, or another release may run instead */
};

#define JL_DOTNET_DEADLOCK_FORMAT ".NET %u.%u.%u can deadlock with its perf map on (10.0.10 cannot)"

/* Whether its frames can be read from memory, so that it needs no switch. */
bool jl_dotnet_is_readable(struct jl_dotnet_version version);
bool jl_dotnet_can_deadlock(struct jl_dotnet_version version);

struct jl_dotnet_version jl_dotnet_version_of_process(const struct jl_identity *process);

/* The runtime that the command names or carries; otherwise the .NET 10 that it would find. */
struct jl_dotnet_version jl_dotnet_version_for_command(const struct jl_setup *setup);

#endif
