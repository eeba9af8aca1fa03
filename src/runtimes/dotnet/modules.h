/* Copies of the metadata of loaded assemblies, and of their PDBs. */
#ifndef JL_RUNTIMES_DOTNET_MODULES_H
#define JL_RUNTIMES_DOTNET_MODULES_H

#include "runtimes/dotnet/descriptor.h"
#include "runtimes/dotnet/metadata.h"

struct jl_clr_module {
    struct jl_clr_metadata metadata, pdb; /* either may be empty */
    bool is_optimised;                    /* and not built for debugging */
};

struct jl_clr_modules *jl_clr_modules_create(const struct jl_clr *clr); /* borrows it */
void jl_clr_modules_destroy(struct jl_clr_modules *modules);

/* By the address of the runtime's Module. It lasts until the next look or sweep. */
const struct jl_clr_module *jl_clr_module_at(struct jl_clr_modules *modules, uint64_t address);

/* Frees those that were not asked for since the last sweep. */
void jl_clr_modules_sweep(struct jl_clr_modules *modules);

#endif
