/* The socket through which a running .NET can be told to write its perf map and jitdump. */
#ifndef JL_RUNTIMES_DOTNET_DIAGNOSTICS_H
#define JL_RUNTIMES_DOTNET_DIAGNOSTICS_H

#include "runtimes/runtime.h"

extern const struct jl_live_switch jl_dotnet_live_switch;

#endif
