#include "profile/tracks.h"

#include <stdio.h>

#include "base/text.h"

const char *jl_series_name(const struct jl_profile *profile, uint32_t series)
{
    if (series == jl_waiting_series(profile))
        return JL_WAITING_NAME;
    uint32_t name = profile->events.items[series].name;
    return name ? jl_profile_text(profile, name) : "samples";
}

const char *jl_series_unit(const struct jl_profile *profile, uint32_t series)
{
    if (series == jl_waiting_series(profile))
        return "nanoseconds";
    uint32_t unit = profile->events.items[series].unit;
    return unit ? jl_profile_text(profile, unit) : "count";
}

bool jl_series_is_time(const struct jl_profile *profile, uint32_t series)
{
    return strcmp(jl_series_unit(profile, series), "nanoseconds") == 0;
}

static uint64_t track_key(uint32_t series, uint32_t thread)
{
    return (uint64_t)series << 32 | thread;
}

static uint32_t track_owner(const struct jl_tracks *tracks, const struct jl_sample *sample)
{
    return tracks->kind == JL_TRACK_PER_THREAD ? tracks->lineage.threads[sample->thread]
                                               : sample->thread;
}

static int compare_tracks(const void *left, const void *right)
{
    const struct jl_track *a = left, *b = right;
    uint64_t a_key = track_key(a->series, a->thread), b_key = track_key(b->series, b->thread);
    return (a_key > b_key) - (a_key < b_key);
}

static int compare_sample_times(const void *left, const void *right)
{
    const struct jl_sample *a = *(const struct jl_sample *const *)left;
    const struct jl_sample *b = *(const struct jl_sample *const *)right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a > b) - (a < b);
}

static void sort_track_by_time(struct jl_track *track)
{
    for (size_t i = 1; i < track->length; i++) {
        if (track->samples[i]->time < track->samples[i - 1]->time) {
            qsort(track->samples, track->length, sizeof *track->samples, compare_sample_times);
            return;
        }
    }
}

/* Makes the tracks, and notes each one's position plus 1 under its key. */
static bool measure_tracks(struct jl_tracks *tracks, const struct jl_profile *profile,
                           struct jl_map *positions)
{
    JL_ARRAY(struct jl_track) found = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        struct jl_track first = {.thread = track_owner(tracks, sample),
                                 .series = jl_series_of(profile, sample)};
        uint64_t key = track_key(first.series, first.thread);
        size_t position = (size_t)jl_map_get(positions, key);
        if (!position || !found.items) {
            if (!JL_ARRAY_PUSH(&found, first) || !jl_map_put(positions, key, found.count)) {
                free(found.items);
                return false;
            }
            position = found.count;
        }
        struct jl_track *track = &found.items[position - 1];
        track->length++;
        track->count += sample->count;
        track->weight += sample->weight;
    }
    tracks->items = found.items;
    tracks->count = found.count;
    return true;
}

static void fill_tracks(struct jl_tracks *tracks, const struct jl_profile *profile,
                        const struct jl_map *positions)
{
    const struct jl_sample **next = tracks->samples;
    for (size_t i = 0; i < tracks->count; i++) {
        tracks->items[i].samples = next;
        next += tracks->items[i].length;
        tracks->items[i].length = 0;
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        uint64_t key = track_key(jl_series_of(profile, sample), track_owner(tracks, sample));
        struct jl_track *track = &tracks->items[jl_map_get(positions, key) - 1];
        track->samples[track->length++] = sample;
    }
}

static void sum_series(struct jl_tracks *tracks)
{
    struct jl_track *items = tracks->items;
    for (size_t first = 0, end; first < tracks->count; first = end) {
        uint64_t count = 0, weight = 0;
        for (end = first; end < tracks->count && items[end].series == items[first].series; end++) {
            count += items[end].count;
            weight += items[end].weight;
        }
        for (size_t i = first; i < end; i++) {
            items[i].series_count = count;
            items[i].series_weight = weight;
        }
    }
}

bool jl_tracks_init(struct jl_tracks *tracks, const struct jl_profile *profile,
                    enum jl_track_kind kind)
{
    struct jl_map positions = {0};
    *tracks = (struct jl_tracks){.kind = kind};
    tracks->samples = calloc(profile->samples.count + 1, sizeof *tracks->samples);
    bool is_done = tracks->samples && jl_lineage_init(&tracks->lineage, profile) &&
                   measure_tracks(tracks, profile, &positions);
    if (is_done && tracks->count) {
        fill_tracks(tracks, profile, &positions);
        qsort(tracks->items, tracks->count, sizeof *tracks->items, compare_tracks);
        sum_series(tracks);
    }
    for (size_t i = 0; i < tracks->count; i++) {
        struct jl_track *track = &tracks->items[i];
        sort_track_by_time(track);
        track->thread = track->samples[track->length - 1]->thread;
        if (track->series != tracks->items[0].series && track->series != jl_waiting_series(profile))
            tracks->has_several_events = true;
    }
    jl_map_deinit(&positions);
    return is_done;
}

void jl_tracks_deinit(struct jl_tracks *tracks)
{
    free(tracks->items);
    free(tracks->samples);
    jl_lineage_deinit(&tracks->lineage);
    *tracks = (struct jl_tracks){0};
}

const char *jl_track_name(const struct jl_profile *profile, const struct jl_tracks *tracks,
                          const struct jl_track *track, bool with_id,
                          char name[JL_TRACK_NAME_BYTES])
{
    const struct jl_profile_thread *thread = &profile->threads.items[track->thread];
    const char *own = thread->name ? jl_profile_text(profile, thread->name) : "thread";
    size_t length = jl_text_clean_copy(name, JL_TRACK_NAME_BYTES / 2, own, strlen(own));
    if (with_id || !thread->name)
        length += (size_t)snprintf(name + length, 16, " %u", (unsigned)thread->tid);
    if (tracks->has_several_events || track->series == jl_waiting_series(profile)) {
        const char *series = jl_series_name(profile, track->series);
        char cut[JL_TRACK_NAME_BYTES / 4 + 32];
        jl_text_clean_copy(cut, sizeof cut, series, strlen(series));
        snprintf(name + length, JL_TRACK_NAME_BYTES - length, " [%s]", cut);
    }
    return name;
}
