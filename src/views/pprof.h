/* pprof's protocol buffer, in the steps that pushing to a server with limits needs apart. */
#ifndef JL_VIEWS_PPROF_H
#define JL_VIEWS_PPROF_H

#include "views/formats.h"

/* All the samples of one series and thread that have one stack. */
struct jl_pprof_sample {
    uint32_t series, thread, stack;
    uint64_t count, weight;
};

struct jl_pprof {
    const struct jl_profile *profile;
    bool split_tiers;
    bool merges_threads;    /* of processes with one name, which is then the only label */
    uint32_t deepest_stack; /* in frames; deeper ones are cut and marked. 0: no limit */
    JL_ARRAY(struct jl_pprof_sample) samples;
    JL_ARRAY(uint32_t) series;
};

/* Fills samples and series from the profile. */
void jl_pprof_merge(struct jl_pprof *pprof);
void jl_pprof_deinit(struct jl_pprof *pprof);

/* A whole message, not compressed, that holds a run of the samples. */
void jl_pprof_encode(const struct jl_pprof *pprof, size_t first, size_t count,
                     struct jl_buffer *out);

#endif
