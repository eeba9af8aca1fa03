/* How far a profile can be trusted, and what would make it better. */
#ifndef JL_VIEWS_QUALITY_H
#define JL_VIEWS_QUALITY_H

#include "profile/profile.h"
#include "views/interpreters.h"

/* The one frame of the time that a sampler was not allowed to sample. */
#define JL_UNSAMPLED_KERNEL_REASON "in the kernel"
#define JL_UNSAMPLED_KERNEL_NAME JL_NOT_SAMPLED_PREFIX JL_UNSAMPLED_KERNEL_REASON "]"

struct jl_problem {
    /* "lost", "not sampled", "incomplete", "gap", "unnamed", "doubtful" or "approximate" */
    const char *kind;
    uint64_t count, whole; /* its share is count / whole */
    char cause[256];
    const char *advice;
};

/* Every number is a count of samples, of all events and of waiting together. */
struct jl_quality {
    uint64_t samples, lost, waiting;
    uint64_t complete, gap, incomplete, not_sampled; /* these add up to samples */
    uint64_t stacks;       /* the samples that were taken and seen: all but not_sampled */
    uint64_t lost_besides; /* lost samples whose time is not a part of not_sampled */
    uint64_t unnamed; /* the innermost user frame, a generated one, or the script has no name */
    uint64_t doubtful;
    uint64_t approximate; /* a frame's line and inlined calls are those of a nearby instruction */
    uint64_t by_ending[JL_END_COUNT];
    struct jl_problem problems[JL_END_COUNT + JL_INTERPRETER_COUNT + 8]; /* the commonest first */
    size_t problem_count;
};

void jl_quality_measure(struct jl_quality *quality, const struct jl_profile *profile);

enum {
    JL_QUALITY_TEXT_BYTES = 160
};

/* "99.0% complete, 0.1% unnamed, 0.0% lost", and more if there is more to say. Returns text. */
const char *jl_quality_text(const struct jl_quality *quality, char text[JL_QUALITY_TEXT_BYTES]);

#endif
