/*
 * Julia keeps the ELF object of all that it compiles, for its own backtraces: in a std::map by the
 * address of the code, from 1.12 compressed. It never frees code or reuses its address.
 */
#ifndef JL_RUNTIMES_JULIA_REGISTRY_H
#define JL_RUNTIMES_JULIA_REGISTRY_H

#include "runtimes/ops.h"
#include "symbols/jit_object.h"

/* Zero but for the host until it is found. */
struct jl_julia_registry {
    const struct jl_runtime_host *host;
    uint64_t map;
    uint64_t search_time;
};

/* The object for the code at an address, which the caller destroys, and that code's range. */
struct jl_jit_object *jl_julia_read_object(struct jl_julia_registry *registry, uint64_t address,
                                           struct jl_range *code);

#endif
