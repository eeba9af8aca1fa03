/*
 * Samples sorted for reading. Only samples of one series may be added together: there is a series
 * for each event, and one more for waiting. A track is one thread's samples of one series.
 */
#ifndef JL_PROFILE_TRACKS_H
#define JL_PROFILE_TRACKS_H

#include "profile/lineage.h"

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
    uint32_t thread; /* the row of its last sample */
    uint32_t series;
    const struct jl_sample **samples; /* in time order */
    size_t length;
    uint64_t count, weight;               /* sums over the samples */
    uint64_t series_count, series_weight; /* the same over all the tracks of its series */
};

/* What a sample adds to a share. Periods can vary, so that is its weight, if its series has any. */
static inline uint64_t jl_sample_weight(const struct jl_track *track,
                                        const struct jl_sample *sample)
{
    return track->series_weight ? sample->weight : sample->count;
}

static inline uint64_t jl_track_weight(const struct jl_track *track)
{
    return track->series_weight ? track->weight : track->count;
}

/*
 * A sum of those as a count of samples of the series' average period, rounded to a whole number of
 * parts of a sample. With a steady period, that is the count of the samples themselves.
 */
static inline uint64_t jl_weight_in_samples(const struct jl_track *track, uint64_t weight,
                                            uint32_t parts)
{
    double samples = (double)weight;
    if (track->series_weight)
        samples = samples * (double)track->series_count / (double)track->series_weight;
    return (uint64_t)JL_MIN(samples * parts + 0.5, (double)INT64_MAX);
}

/* For formats that take fractions: so many parts, with so many decimals. */
enum {
    JL_SAMPLE_PARTS = 1000000,
    JL_SAMPLE_DECIMALS = 6
};

enum jl_track_kind {
    JL_TRACK_PER_NAME, /* a renamed thread has one for each of its rows */
    JL_TRACK_PER_THREAD
};

struct jl_tracks {
    struct jl_track *items; /* by series, then by thread; none is empty */
    size_t count;
    bool has_several_events;
    const struct jl_sample **samples;
    enum jl_track_kind kind;
    struct jl_lineage lineage;
};

/* Borrows the profile's samples. Returns false when memory runs out; deinit in either case. */
bool jl_tracks_init(struct jl_tracks *tracks, const struct jl_profile *profile,
                    enum jl_track_kind kind);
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
