/* .NET 10's frames are read from its memory. In other releases, a perf map names them. */
#ifndef JL_RUNTIMES_DOTNET_READER_H
#define JL_RUNTIMES_DOTNET_READER_H

#include "runtimes/ops.h"

extern const struct jl_runtime_ops jl_dotnet_ops;

#endif
