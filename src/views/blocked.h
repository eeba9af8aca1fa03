/* The waiting of a profile: by kind, and by the program's own line that waits. */
#ifndef JL_VIEWS_BLOCKED_H
#define JL_VIEWS_BLOCKED_H

#include "views/waits.h"

/* Amounts are as in struct jl_hot. */
struct jl_blocked_place {
    struct jl_wait wait;
    uint64_t amount;
    uint32_t threads, latest_thread;
};

struct jl_blocked {
    uint64_t by_kind[JL_WAIT_KIND_COUNT];
    JL_ARRAY(struct jl_blocked_place) places; /* all but the idle ones, the longest first */
};

/* Leaves it zeroed if the profile has no waits. */
void jl_blocked_init(struct jl_blocked *blocked, const struct jl_profile *profile);
void jl_blocked_deinit(struct jl_blocked *blocked);

#endif
