/* A profile's rows, as those of the file's tables. */
#ifndef JL_STORE_ROWS_H
#define JL_STORE_ROWS_H

#include "profile/profile.h"
#include "store/inserter.h"

/* How much of a profile is in the file. Zeroed: nothing. */
struct jl_saved_rows {
    size_t notes, events, modules, functions, codes, locations, stacks, markers;
    size_t generated_positions, source_stamps;
    /* What earlier parts of the recording have used up. Add it to a row's number to get its id. */
    struct jl_id_bases {
        uint64_t files, modules, functions, codes, locations, stacks, markers;
    } bases;
};

/* For the part that follows a profile, all of which is saved. */
struct jl_saved_rows jl_saved_rows_after(const struct jl_profile *profile,
                                         const struct jl_saved_rows *saved);

/*
 * Inserts the facts, and all but the samples of what the profile has gained since `saved`, which it
 * brings up to date. Both return whether the inserter has succeeded.
 */
bool jl_insert_new_rows(struct jl_inserter *inserter, const struct jl_profile *profile,
                        struct jl_saved_rows *saved);
bool jl_insert_samples(struct jl_inserter *inserter, const struct jl_id_bases *bases,
                       const struct jl_sample *samples, size_t count);

#endif
