/* From a pc to the code that holds it, as the runtime's execution manager finds it. */
#ifndef JL_RUNTIMES_DOTNET_SECTIONS_H
#define JL_RUNTIMES_DOTNET_SECTIONS_H

#include "runtimes/dotnet/descriptor.h"

/* A method's main body, or one of its handlers. Each has a frame and unwind data of its own. */
struct jl_clr_function {
    struct jl_range code;
    uint64_t unwind_data;
    uint64_t method, method_start;
    bool is_precompiled, is_collectible;
    uint64_t debug_data;      /* the JIT's own; or a precompiled image's header */
    uint64_t image_base;      /* only of precompiled code */
    uint32_t number_in_image; /* of the method's main body */
};

enum jl_clr_finding {
    JL_CLR_NOTHING,
    JL_CLR_STUB,
    JL_CLR_FUNCTION
};

struct jl_clr_sections *jl_clr_sections_create(const struct jl_clr *clr); /* borrows it */
void jl_clr_sections_destroy(struct jl_clr_sections *sections);

enum jl_clr_finding jl_clr_find_function(struct jl_clr_sections *sections, uint64_t address,
                                         struct jl_clr_function *function);

#endif
