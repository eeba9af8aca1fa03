/*
 * Which rows are one thread or process. After a rename or an exec it goes on as a new row, with the
 * same id, that starts where the last one ends. An id that is merely used again has a gap between.
 */
#ifndef JL_PROFILE_LINEAGE_H
#define JL_PROFILE_LINEAGE_H

#include "profile/profile.h"

/* For each row, the first row of the same thread or process. */
struct jl_lineage {
    uint32_t *threads, *processes;
};

/* Returns false when memory runs out; deinit in either case. */
bool jl_lineage_init(struct jl_lineage *lineage, const struct jl_profile *profile);
void jl_lineage_deinit(struct jl_lineage *lineage);

/* Whether a row only collects the unsampled time of a process's ended threads. */
static inline bool jl_is_ended_threads_row(const struct jl_profile *profile, uint32_t row)
{
    const struct jl_profile_thread *thread = &profile->threads.items[row];
    return thread->tid == 0 && profile->processes.items[thread->process].pid != 0;
}

#endif
