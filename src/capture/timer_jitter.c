#include "capture/timer_jitter.h"

#include "base/array.h"
#include "base/hash.h"
#include "capture/host.h"
#include "support/clock.h"

#define MIN_DWELL (50 * JL_MILLISECOND)

enum {
    /* The ticks pass through a cycle as long as the interval once in 20 to 50 of them. */
    MIN_PERCENT = 2,
    MAX_PERCENT = 5,
    TICKS_PER_DWELL = 64,
    MAX_DEBT_PARTS = 8, /* of a dwell. Repaying a long pause would only skew what comes after. */
};

static uint64_t mean_dwell(const struct jl_timer_jitter *jitter)
{
    return JL_MAX(jitter->interval * TICKS_PER_DWELL, MIN_DWELL);
}

uint64_t jl_timer_jitter_choose(struct jl_timer_jitter *jitter, uint64_t now)
{
    if (jitter->period) {
        /* The way to the next tick is lost with each fresh start, and so becomes debt too. */
        uint64_t passed = now - jitter->since;
        int64_t most = (int64_t)(mean_dwell(jitter) / MAX_DEBT_PARTS);
        jitter->debt += (int64_t)passed - (int64_t)(passed / jitter->period * jitter->interval);
        jitter->debt = JL_MAX(JL_MIN(jitter->debt, most), -most);
    }
    uint64_t least = jitter->interval * MIN_PERCENT / 100;
    uint64_t range = jitter->interval * (MAX_PERCENT - MIN_PERCENT) / 100;
    uint64_t change = least + jl_hash_word(now) % (range + 1);
    jitter->period = jitter->debt >= 0 ? jitter->interval - change : jitter->interval + change;
    jitter->since = now;
    return jitter->period;
}

uint64_t jl_timer_jitter_dwell(const struct jl_timer_jitter *jitter)
{
    return jl_jittered(mean_dwell(jitter));
}
