/* How the run that made a profile went, which decides whether a later failure may displace it. */
#ifndef JL_STORE_OUTCOME_H
#define JL_STORE_OUTCOME_H

#include "profile/profile.h"

struct jl_outcome {
    bool has_failed; /* its command or its recorder did, or it has no samples */
    uint64_t sample_rows;
};

void jl_outcome_note_failure(struct jl_profile *profile, const char *reason);

/*
 * A file that cannot be read as a profile counts as no failure. This also rolls back a commit that
 * a killed recorder left half done, so the file can then be renamed without its journal.
 */
struct jl_outcome jl_outcome_read(const char *path);

#endif
