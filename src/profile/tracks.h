/*
 * Samples sorted for reading. Only samples of one series may be added together: there is a series
 * for each event, and one more for waiting. A track is one thread's samples of one series.
 */
#ifndef JL_PROFILE_TRACKS_H
#define JL_PROFILE_TRACKS_H

#include "profile/profile.h"

#define JL_WAITING_NAME "waiting"

/* An event's series has the event's number. Waiting comes last. */
static inline uint32_t jl_waiting_series(const struct jl_profile *profile)
{
    return (uint32_t)profile->events.count;
}

static inline uint32_t jl_series_of(const struct jl_profile *profile,
                                    const struct jl_sample *sample)
{
    return sample->flags & JL_SAMPLE_WAITING ? jl_waiting_series(profile) : sample->event;
}

const char *jl_series_name(const struct jl_profile *profile, uint32_t series);
const char *jl_series_unit(const struct jl_profile *profile, uint32_t series);
bool jl_series_is_time(const struct jl_profile *profile, uint32_t series);

struct jl_track {
    uint32_t thread, series;
    const struct jl_sample **samples; /* in time order */
    size_t length;
    uint64_t count, weight; /* sums over the samples */
};

struct jl_tracks {
    struct jl_track *items; /* by series, then by thread; none is empty */
    size_t count;
    bool has_several_events;
    const struct jl_sample **samples;
};

/* Borrows the profile's samples. Returns false when memory runs out; deinit in either case. */
bool jl_tracks_init(struct jl_tracks *tracks, const struct jl_profile *profile);
void jl_tracks_deinit(struct jl_tracks *tracks);

enum {
    JL_TRACK_NAME_BYTES = 256
};

/*
 * The thread's name, then its id if wanted or if it has no name, then "[waiting]" or, among several
 * events, "[EVENT]". Returns name.
 */
const char *jl_track_name(const struct jl_profile *profile, const struct jl_tracks *tracks,
                          const struct jl_track *track, bool with_id,
                          char name[JL_TRACK_NAME_BYTES]);

#endif
