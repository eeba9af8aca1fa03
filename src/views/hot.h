/* Where the samples of one series fell: by tier, by function and by call path. */
#ifndef JL_VIEWS_HOT_H
#define JL_VIEWS_HOT_H

#include <string.h>

#include "views/guest.h"

/* Amounts here are sums of jl_sample_weight. A sample counts once in a total, however often its
 * stack holds the function. */
struct jl_hot_function {
    uint32_t function;
    uint32_t depth; /* of its outermost frame */
    uint64_t self, total;
    uint64_t self_by_tier[JL_TIER_COUNT];
    uint64_t total_by_tier[JL_TIER_COUNT]; /* by its innermost frame, so these add up to total */
    uint64_t passed_on;    /* of the total, what went to the hottest callee on each path */
    uint64_t as_guest;     /* it was the innermost function of the guest language */
    uint64_t interpreting; /* the same, and it was being interpreted */
    struct jl_approximate approximate;
};

struct jl_hot {
    const struct jl_profile *profile;
    uint32_t series;
    uint64_t samples, weight;
    uint64_t whole;                   /* what shares are of */
    uint64_t by_tier[JL_TIER_COUNT];  /* of the innermost frame; a mark if there is none */
    uint64_t in_guests, under_guests; /* in guest code, and in the rest that it called */
    JL_ARRAY(struct jl_hot_function) functions; /* by self, then by total */
    JL_ARRAY(struct jl_hot_function) marks;     /* those that have no self, and so no row above */
    const struct jl_track *tracks;              /* one for each thread */
    size_t track_count;
};

/* An amount in samples of the average period. */
static inline uint64_t jl_hot_samples(const struct jl_hot *hot, uint64_t amount)
{
    return jl_weight_in_samples(hot->tracks, amount, 1);
}

/* The names that a track's thread had at its earlier samples, each once. The caller frees the
 * items. */
struct jl_earlier_names {
    const char **items;
    size_t count, capacity;
};

struct jl_earlier_names jl_earlier_names(const struct jl_profile *profile,
                                         const struct jl_track *track);

/* Every series that has samples: the events in order, then waiting. */
struct jl_hot_list {
    struct jl_hot *items;
    size_t count, capacity;
    struct jl_tracks tracks;
};

void jl_hot_list_init(struct jl_hot_list *list, const struct jl_profile *profile);
void jl_hot_list_deinit(struct jl_hot_list *list);

static inline bool jl_is_waiting(const struct jl_hot *hot)
{
    return hot->series == jl_waiting_series(hot->profile);
}

static inline bool jl_has_tiers(const struct jl_profile *profile)
{
    return strcmp(jl_profile_text(profile, profile->facts.sampler), JL_FOLDED_SAMPLER) != 0;
}

/* Whether enough of the series is in or under guest code for that to be what users look for. */
static inline bool jl_has_guest(const struct jl_hot *hot)
{
    return hot->in_guests + hot->under_guests > hot->whole / 20;
}

/* The amount of each stack itself, without its callees. The caller frees the result. */
uint64_t *jl_amounts_by_stack(const struct jl_hot *hot);

/* The summed call tree of all the series' threads. The caller deinits it. */
void jl_hot_call_tree(const struct jl_hot *hot, unsigned grouping, struct jl_call_tree *calls);

/* "FILE:LINE" or "FILE", without folders. */
const char *jl_line_place(const struct jl_profile *profile, uint32_t file, uint32_t line,
                          char *text, size_t capacity);

/* "FILE:LINE", or failing that the binary, without folders; "" if neither is known. */
const char *jl_function_place(const struct jl_profile *profile, uint32_t function, char *text,
                              size_t capacity);

/* The same, but "" where the name already ends with it, as an anonymous function's does. */
const char *jl_place_after_name(const struct jl_profile *profile, uint32_t function, char *text,
                                size_t capacity);

#endif
