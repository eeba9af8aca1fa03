/*
 * Code that is replaced every few milliseconds shows that only after several reads. The samples
 * that were walked meanwhile may have run other code, so their callers are taken back.
 */
#ifndef JL_SYMBOLIZE_RETRACTION_H
#define JL_SYMBOLIZE_RETRACTION_H

#include "symbolize/late_names.h"

struct jl_lost_code {
    bool (*is_at)(void *context, const struct jl_address_space *space, uint64_t address);
    void *context;
};

/* Changes the space's samples from shortly before a time, if they have not been saved. */
void jl_retract_callers(struct jl_late_names *late, const struct jl_address_space *space,
                        uint64_t time, struct jl_lost_code lost);

#endif
