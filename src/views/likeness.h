/*
 * Samplers and privileges differ in what they see of the kernel, and in the time that they miss.
 * Two profiles are brought down to what both could see before they are compared.
 */
#ifndef JL_VIEWS_LIKENESS_H
#define JL_VIEWS_LIKENESS_H

#include "support/message.h"
#include "views/flame.h"

/*
 * Changes the samples of either, and says how in *remark, which is NULL if they were alike. Call it
 * before any filter. Fails if nothing true can be said of the two.
 */
bool jl_make_alike(struct jl_profile *const profiles[JL_SIDE_COUNT],
                   const char *const names[JL_SIDE_COUNT], const char **remark,
                   struct jl_error *error);

/* Nanoseconds of CPU time that a profile could give to no function. */
struct jl_unplaced_time {
    uint64_t not_sampled; /* it is in the profile, as rows */
    uint64_t lost;        /* it is not */
};

/* Time in the kernel is not counted: between alike profiles it is in no function on either side. */
struct jl_unplaced_time jl_unplaced_time(const struct jl_profile *profile);

#endif
