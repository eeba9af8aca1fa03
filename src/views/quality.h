/* How far a profile can be trusted, and what would make it better. */
#ifndef JL_VIEWS_QUALITY_H
#define JL_VIEWS_QUALITY_H

#include "profile/profile.h"

struct jl_problem {
    const char *kind; /* "lost", "incomplete", "gap", "unnamed" or "doubtful" */
    uint64_t count;
    double share; /* of the samples, from 0 to 1; for lost ones, of all that were taken */
    char cause[256];
    const char *advice;
};

/* Every number is a count of samples, of all events and of waiting together. */
struct jl_quality {
    uint64_t samples, lost, waiting;
    uint64_t complete, gap, incomplete; /* these add up to samples */
    uint64_t unnamed; /* the innermost user frame, or any generated frame, has no name */
    uint64_t doubtful;
    uint64_t by_ending[JL_END_COUNT];
    struct jl_problem problems[JL_END_COUNT + 4]; /* the commonest first */
    size_t problem_count;
};

void jl_quality_measure(struct jl_quality *quality, const struct jl_profile *profile);

#endif
