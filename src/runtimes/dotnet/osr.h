/* On-stack replacement: the optimised code's frame lies below that of the code it replaced. */
#ifndef JL_RUNTIMES_DOTNET_OSR_H
#define JL_RUNTIMES_DOTNET_OSR_H

#include "runtimes/ops.h"

#define JL_DOTNET_OSR_TIER "[OptimizedTier1OSR]"

extern const struct jl_runtime_ops jl_dotnet_ops;

#endif
