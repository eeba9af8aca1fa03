/*
 * On-stack replacement. The optimised code's frame lies below that of the code which it replaced,
 * and begins with a copy of that frame's saved rbp but with no return address.
 */
#ifndef JL_RUNTIMES_DOTNET_REPLACEMENT_H
#define JL_RUNTIMES_DOTNET_REPLACEMENT_H

#include "runtimes/frames.h"

#define JL_DOTNET_OSR_TIER "[OptimizedTier1OSR]"

extern const struct jl_frame_reader jl_dotnet_frames;

#endif
