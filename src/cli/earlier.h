/*
 * The file that a new profile replaces. It waits as FILE.replaced until the outcome is known, and
 * goes if that is success. After a failure it is kept: as FILE.old, or as FILE.failed if it came
 * from a failure itself and is the largest since the last success. So no run of failures loses the
 * last good profile, or a long recording that ended badly, and no more than two files are kept.
 */
#ifndef JL_CLI_EARLIER_H
#define JL_CLI_EARLIER_H

#include "store/store.h"

struct jl_earlier {
    char *path; /* where it was, with symbolic links resolved; NULL if there was none */
};

/* Publishes the store at path, having set aside what is there. */
bool jl_earlier_replace(struct jl_earlier *earlier, struct jl_store *store, const char *path,
                        struct jl_error *error);

/* Says where the file is kept, if it is. A recorder's death counts as a failure. */
void jl_earlier_settle(struct jl_earlier *earlier, bool has_failed);

#endif
