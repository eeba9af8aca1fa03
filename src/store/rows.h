/* A profile's rows, as those of the file's tables. */
#ifndef JL_STORE_ROWS_H
#define JL_STORE_ROWS_H

#include "profile/profile.h"
#include "store/inserter.h"

/* How much of a profile is in the file. Zeroed: nothing. */
struct jl_saved_rows {
    size_t notes, events, modules, functions, codes, locations, stacks, markers;
    uint64_t samples;
    size_t generated_positions;
};

/*
 * Inserts the facts, and what the profile has gained since `saved`, which it brings up to date.
 * The samples are all new. Returns whether the inserter has succeeded.
 */
bool jl_insert_new_rows(struct jl_inserter *inserter, const struct jl_profile *profile,
                        const struct jl_sample *samples, size_t sample_count,
                        struct jl_saved_rows *saved);

#endif
