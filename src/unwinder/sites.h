/*
 * The walk's callbacks for one address space. They choose who steps over a frame: the runtime that
 * owns its code, else a binary's tables, else inference.
 */
#ifndef JL_UNWINDER_SITES_H
#define JL_UNWINDER_SITES_H

#include "runtimes/runtime_set.h"
#include "unwinder/inference.h"

/* Where a binary is loaded. */
struct jl_load {
    uint32_t binary;
    uint64_t bias;
};

/* Empty when zeroed, but for the tables and the inference. The rest is set for each sample. */
struct jl_sites {
    struct jl_tables *tables;
    struct jl_inference *inference;
    struct jl_stepping *stepping;
    struct jl_runtime_set *runtimes;
    struct jl_runtime_output *output;
    struct jl_walk_callbacks callbacks;
    bool must_not_infer;

    /* A frame that is plainly a binary's has its load's number, from 1, as its label. */
    JL_ARRAY(struct jl_load) loads;
    struct jl_map load_numbers;
};

/* Starts afresh, under a generation that no cache has seen. */
void jl_sites_reset(struct jl_sites *sites, uint64_t generation);
void jl_sites_deinit(struct jl_sites *sites);

#endif
