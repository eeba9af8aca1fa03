/* The stack at which a thread last went to sleep. A wait can outlast the profile it began in. */
#ifndef JL_SESSION_SLEEPER_H
#define JL_SESSION_SLEEPER_H

#include "trace/trace.h"

struct jl_sleeper {
    struct jl_trace trace; /* owned */
    uint64_t uncounted;    /* waiting that is not yet worth a sample */
};

struct jl_sleeper *jl_sleeper_create(void);
void jl_sleeper_destroy(struct jl_sleeper *sleeper); /* accepts NULL */
void jl_sleeper_set_trace(struct jl_sleeper *sleeper, const struct jl_trace *trace); /* copies it */

/* Returns how many samples are due. Short waits add up, so that their share comes out right. */
uint32_t jl_sleeper_add_wait(struct jl_sleeper *sleeper, uint64_t duration, uint64_t interval);

#endif
