/* Requests that will never reach the server. Each is reported, in at most a line a minute. */
#ifndef JL_CONTINUOUS_LOSSES_H
#define JL_CONTINUOUS_LOSSES_H

#include <stdint.h>

#include "support/message.h"

/* Ready when zeroed. */
struct jl_losses {
    uint64_t total;
    uint64_t untold, earliest, latest; /* the times are the starts of periods */
    struct jl_error reason;            /* of the last one */
    uint64_t quiet_until;
};

void jl_losses_add(struct jl_losses *losses, uint64_t period_start, const char *reason);

/* Reports what is untold, if that is due by now. Returns when to call again, or UINT64_MAX. */
uint64_t jl_losses_tell(struct jl_losses *losses, uint64_t now);

#endif
