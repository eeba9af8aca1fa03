/* The compiler's record of which place in a method's IL each run of its machine code is for. */
#ifndef JL_RUNTIMES_DOTNET_IL_MAP_H
#define JL_RUNTIMES_DOTNET_IL_MAP_H

#include "runtimes/dotnet/sections.h"

/* What stands for an IL offset where there is none. */
enum {
    JL_IL_EPILOGUE = -3,
    JL_IL_PROLOGUE = -2,
    JL_IL_UNMAPPED = -1
};

struct jl_il_bound {
    uint32_t code_offset; /* from the method's start */
    int32_t il_offset;
};

typedef JL_ARRAY(struct jl_il_bound) jl_il_bounds;

/* Appends those of the function's whole method, in the order of the machine code. */
void jl_clr_read_il_map(const struct jl_clr *clr, const struct jl_clr_function *function,
                        jl_il_bounds *bounds);

#endif
