/* Narrowing a profile to the samples that the user asks about. */
#ifndef JL_VIEWS_FILTER_H
#define JL_VIEWS_FILTER_H

#include "profile/profile.h"

/* A sample passes a list if it matches any of its words, or if the list is empty. */
struct jl_words {
    const char **items;
    size_t count, capacity;
};

struct jl_filter {
    struct jl_words processes, threads; /* ids or names */
    struct jl_words events;             /* names; "waiting" is one */
    struct jl_words functions;          /* as for jl_find_functions */
    unsigned wait_kinds;                /* a bit for each enum jl_wait_kind; 0: any sample */
    uint64_t from, to;                  /* to is excluded; 0 means the end */
};

void jl_filter_deinit(struct jl_filter *filter); /* frees the lists, but not their words */

/*
 * Removes the samples and markers that do not pass. A wait is cut to the time range. Under a filter
 * on threads, events or functions, a compilation passes only if its function is still sampled.
 */
void jl_filter_apply(const struct jl_filter *filter, struct jl_profile *profile);

/* For each function, whether a sample's stack holds it. The caller frees the result. */
bool *jl_sampled_functions(const struct jl_profile *profile);

/*
 * Sets is_found for the sampled functions that have this name or, if there are none, for those
 * that have it in their names. Returns how many there are.
 */
size_t jl_find_functions(const struct jl_profile *profile, const char *name, bool *is_found);

#endif
