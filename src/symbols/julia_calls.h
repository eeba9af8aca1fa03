/* The inlined calls in Julia's DWARF, as one who reads the program would count them. */
#ifndef JL_SYMBOLS_JULIA_CALLS_H
#define JL_SYMBOLS_JULIA_CALLS_H

#include <stddef.h>

#include "symbols/symbol.h"

/* Takes the frames at one address, outermost first, and returns how many are left. */
size_t jl_settle_julia_calls(struct jl_source_frame *frames, size_t count);

#endif
