#include "views/blocked.h"

#include <string.h>

#include "support/must.h"

static uint64_t key_of(const struct jl_wait *wait)
{
    uint64_t place = jl_hash_pair((uint64_t)wait->own.function << 32 | wait->own.line, wait->kind);
    return jl_hash_pair(place, jl_hash_bytes(wait->call, strlen(wait->call)));
}

static void add_track(struct jl_blocked *blocked, struct jl_map *positions,
                      struct jl_wait_classifier *classifier, const struct jl_track *track)
{
    for (size_t i = 0; i < track->length; i++) {
        struct jl_wait wait = jl_classify_wait(classifier, track->samples[i]->stack);
        uint64_t amount = jl_sample_weight(track, track->samples[i]), key = key_of(&wait);
        blocked->by_kind[wait.kind] += amount;
        if (wait.kind == JL_WAIT_IDLE)
            continue;
        if (!jl_map_get(positions, key) || !blocked->places.items) {
            JL_PUSH(&blocked->places, (struct jl_blocked_place){wait});
            JL_MUST(jl_map_put(positions, key, blocked->places.count));
        }
        struct jl_blocked_place *place = &blocked->places.items[jl_map_get(positions, key) - 1];
        place->amount += amount;
        place->threads += !place->threads || place->latest_thread != track->thread;
        place->latest_thread = track->thread;
    }
}

static int compare_longest(const void *left, const void *right)
{
    const struct jl_blocked_place *a = left, *b = right;
    if (a->amount != b->amount)
        return a->amount > b->amount ? -1 : 1;
    return (key_of(&a->wait) > key_of(&b->wait)) - (key_of(&a->wait) < key_of(&b->wait));
}

void jl_blocked_init(struct jl_blocked *blocked, const struct jl_profile *profile)
{
    *blocked = (struct jl_blocked){0};
    struct jl_tracks tracks;
    JL_MUST(jl_tracks_init(&tracks, profile, JL_TRACK_PER_THREAD));
    struct jl_wait_classifier *classifier = jl_wait_classifier_create(profile);
    struct jl_map positions = {0};
    for (size_t i = 0; i < tracks.count; i++)
        if (tracks.items[i].series == jl_waiting_series(profile))
            add_track(blocked, &positions, classifier, &tracks.items[i]);
    if (blocked->places.count)
        qsort(blocked->places.items, blocked->places.count, sizeof *blocked->places.items,
              compare_longest);
    jl_map_deinit(&positions);
    jl_wait_classifier_destroy(classifier);
    jl_tracks_deinit(&tracks);
}

void jl_blocked_deinit(struct jl_blocked *blocked)
{
    free(blocked->places.items);
}
