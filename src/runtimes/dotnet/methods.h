/* What the runtime's MethodDesc says of a method. */
#ifndef JL_RUNTIMES_DOTNET_METHODS_H
#define JL_RUNTIMES_DOTNET_METHODS_H

#include "runtimes/dotnet/modules.h"
#include "runtimes/dotnet/spelling.h"

struct jl_clr_method {
    struct jl_clr_name name; /* "Space.Type`1[System.Int32]::Method(!0)" */
    const struct jl_clr_module *module;
    uint32_t row; /* in its metadata; 0 for a method that was made at run time, and can be freed */
    bool is_tiered;
};

bool jl_clr_read_method(const struct jl_clr *clr, struct jl_clr_modules *modules, uint64_t address,
                        struct jl_clr_method *method);

struct jl_clr_tier {
    const char *name; /* the runtime's */
    enum jl_tier tier;
};

/* Of the code that the JIT made for it at an address. */
struct jl_clr_tier jl_clr_read_tier(const struct jl_clr *clr, uint64_t address,
                                    const struct jl_clr_method *method, uint64_t code);

#endif
