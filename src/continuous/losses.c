#include "continuous/losses.h"

#include <inttypes.h>

#include "base/array.h"
#include "support/clock.h"

#define TIME_BETWEEN_REPORTS (60 * JL_SECOND)

enum {
    STAMP_BYTES = 32
};

void jl_losses_add(struct jl_losses *losses, uint64_t period_start, const char *reason)
{
    losses->earliest = losses->untold ? JL_MIN(losses->earliest, period_start) : period_start;
    losses->latest = losses->untold ? JL_MAX(losses->latest, period_start) : period_start;
    losses->total++;
    losses->untold++;
    jl_error_set(&losses->reason, "%s", reason);
}

static const char *stamp_of(uint64_t unix_time, char stamp[STAMP_BYTES])
{
    time_t seconds = (time_t)(unix_time / JL_SECOND);
    struct tm calendar;
    strftime(stamp, STAMP_BYTES, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &calendar));
    return stamp;
}

uint64_t jl_losses_tell(struct jl_losses *losses, uint64_t now)
{
    if (!losses->untold)
        return UINT64_MAX;
    if (now < losses->quiet_until)
        return losses->quiet_until;
    char first[STAMP_BYTES], last[STAMP_BYTES];
    if (losses->untold == 1)
        jl_warn("gave up a request for the period of %s: %s", stamp_of(losses->earliest, first),
                losses->reason.text);
    else
        jl_warn("gave up %" PRIu64 " requests for the periods from %s to %s; the last: %s",
                losses->untold, stamp_of(losses->earliest, first), stamp_of(losses->latest, last),
                losses->reason.text);
    losses->untold = 0;
    losses->quiet_until = jl_now() + TIME_BETWEEN_REPORTS;
    return UINT64_MAX;
}
