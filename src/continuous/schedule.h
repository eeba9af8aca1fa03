/*
 * Which request of the spool to send next, and when. An answer does not say whether the server or
 * the request is at fault, so both back off: a request that can never succeed must not hold up the
 * others, and a server that is down must not be tried once for each request. No I/O and no clock.
 */
#ifndef JL_CONTINUOUS_SCHEDULE_H
#define JL_CONTINUOUS_SCHEDULE_H

#include "base/array.h"
#include "continuous/spool.h"

/* Ready when zeroed. Times are on the monotonic clock, but for those of periods. */
struct jl_schedule {
    uint64_t delay; /* 0 unless the server seems to be failing */
    uint64_t next_try;
    JL_ARRAY(struct jl_failing_request) failing;
};

void jl_schedule_deinit(struct jl_schedule *schedule);

/*
 * Returns the request to send now, or NULL and the time to ask again, which is UINT64_MAX for an
 * empty spool. A period that began before stale_before is likely to be refused, and so goes last.
 */
const struct jl_spool_entry *jl_schedule_pick(struct jl_schedule *schedule,
                                              const struct jl_spool_entries *entries, uint64_t now,
                                              uint64_t stale_before, uint64_t *again);

/* The server took a request, or refused it for good. The next one waits until not_before. */
void jl_schedule_answered(struct jl_schedule *schedule, bool is_accepted, uint64_t not_before);

/* Returns whether the request seems to be at fault, and has been tried for long enough. */
bool jl_schedule_failed(struct jl_schedule *schedule, const struct jl_spool_entry *entry,
                        uint64_t now, uint64_t retry_after_seconds);

#endif
