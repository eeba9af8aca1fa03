/* On-stack replacement in a runtime that is not read, where only a map's name tells of it. */
#ifndef JL_RUNTIMES_DOTNET_OSR_H
#define JL_RUNTIMES_DOTNET_OSR_H

#include "runtimes/dotnet/cpu.h"

#define JL_DOTNET_OSR_TIER "[OptimizedTier1OSR]"

/*
 * An epilogue takes down both frames, so the general unwinder is right wherever it finds one. This
 * tells where it will not, and keeps its findings in `verdicts`.
 */
bool jl_dotnet_is_endless_osr(const struct jl_runtime_host *host, const struct jl_dotnet_cpu *cpu,
                              struct jl_map *verdicts, struct jl_pc pc);

#endif
