/* Turns the tables of a file that anyone may have made into a profile whose references hold. */
#ifndef JL_STORE_READ_H
#define JL_STORE_READ_H

#include "profile/profile.h"
#include "store/schema.h"

struct jl_damage {
    char first[200]; /* what was first found wrong; "" if nothing was */
    uint64_t dropped_samples;
};

/* Leaves out rows that are not sound, and those that depend on them. */
void jl_read_tables(sqlite3 *database, uint32_t version, uint64_t file_size,
                    struct jl_profile *profile, struct jl_damage *damage);

#endif
