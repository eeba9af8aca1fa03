/* The profile that is being filled, and where its time begins. */
#ifndef JL_SYMBOLIZE_PERIOD_H
#define JL_SYMBOLIZE_PERIOD_H

#include "profile/profile.h"

struct jl_period {
    struct jl_profile *profile;
    uint64_t start;        /* on the clock of events */
    uint64_t sample_count; /* with those that have been taken out of the profile to be saved */
};

static inline uint64_t jl_period_time(const struct jl_period *period, uint64_t time)
{
    return time > period->start ? time - period->start : 0;
}

static inline void jl_period_add_sample(struct jl_period *period, struct jl_sample sample)
{
    jl_profile_add_sample(period->profile, sample);
    period->sample_count++;
}

#endif
