#include "continuous/schedule.h"

#include "base/hash.h"
#include "support/clock.h"
#include "support/must.h"

#define FIRST_DELAY JL_SECOND
#define LONGEST_DELAY (300 * JL_SECOND)

struct jl_failing_request {
    uint64_t time, part;
    uint64_t delay, next_try;
    bool is_overtaken; /* the server has accepted another since this one first failed */
    bool is_at_fault;  /* it has failed again since then */
    bool is_spooled;
};

void jl_schedule_deinit(struct jl_schedule *schedule)
{
    JL_ARRAY_FREE(&schedule->failing);
}

static struct jl_failing_request *find_failing(const struct jl_schedule *schedule,
                                               const struct jl_spool_entry *entry)
{
    for (size_t i = 0; i < schedule->failing.count; i++) {
        struct jl_failing_request *request = &schedule->failing.items[i];
        if (request->time == entry->time && request->part == entry->part)
            return request;
    }
    return NULL;
}

static void forget_unspooled(struct jl_schedule *schedule)
{
    for (size_t i = schedule->failing.count; i-- > 0;) {
        struct jl_failing_request *request = &schedule->failing.items[i];
        if (request->is_spooled)
            request->is_spooled = false;
        else
            *request = schedule->failing.items[--schedule->failing.count];
    }
}

struct rank {
    bool is_doubtful;
    uint64_t delay, size;
};

static bool goes_before(struct rank a, struct rank b)
{
    if (a.is_doubtful != b.is_doubtful)
        return b.is_doubtful;
    return a.delay != b.delay ? a.delay < b.delay : a.size < b.size;
}

/* Oldest first. A failing server is instead probed with the request that is likeliest to pass. */
const struct jl_spool_entry *jl_schedule_pick(struct jl_schedule *schedule,
                                              const struct jl_spool_entries *entries, uint64_t now,
                                              uint64_t stale_before, uint64_t *again)
{
    size_t best = entries->count;
    struct rank best_rank = {0};
    *again = UINT64_MAX;
    for (size_t i = 0; i < entries->count; i++) {
        const struct jl_spool_entry *entry = &entries->items[i];
        struct jl_failing_request untried = {0}, *request = find_failing(schedule, entry);
        request = request ? request : &untried;
        request->is_spooled = true;
        uint64_t due = JL_MAX(request->next_try, schedule->next_try);
        *again = JL_MIN(*again, due);
        struct rank rank = {request->is_at_fault || entry->time < stale_before,
                            schedule->delay ? request->delay : 0,
                            schedule->delay ? entry->size : 0};
        if (due <= now && (best == entries->count || goes_before(rank, best_rank))) {
            best = i;
            best_rank = rank;
        }
    }
    forget_unspooled(schedule);
    return best < entries->count ? &entries->items[best] : NULL;
}

void jl_schedule_answered(struct jl_schedule *schedule, bool is_accepted, uint64_t not_before)
{
    schedule->delay = 0;
    schedule->next_try = not_before;
    for (size_t i = 0; i < schedule->failing.count && is_accepted; i++) {
        struct jl_failing_request *request = &schedule->failing.items[i];
        if (!request->is_overtaken)
            request->next_try = 0;
        request->is_overtaken = true;
    }
}

static uint64_t doubled(uint64_t delay)
{
    return JL_MIN(JL_MAX(2 * delay, FIRST_DELAY), LONGEST_DELAY);
}

/* The spread keeps a fleet from coming back all at once. */
static uint64_t after(uint64_t now, uint64_t delay)
{
    return now + delay + jl_hash_word(now) % (delay / 4 + 1);
}

/* Only a request's first failure is news of the server. */
bool jl_schedule_failed(struct jl_schedule *schedule, const struct jl_spool_entry *entry,
                        uint64_t now, uint64_t retry_after_seconds)
{
    if (!find_failing(schedule, entry)) {
        JL_PUSH(&schedule->failing, (struct jl_failing_request){entry->time, entry->part});
        schedule->delay = doubled(schedule->delay);
    }
    struct jl_failing_request *request = find_failing(schedule, entry);
    bool is_hopeless = request->is_at_fault && request->delay == LONGEST_DELAY && !schedule->delay;
    request->is_at_fault = request->is_overtaken;
    request->delay = doubled(request->delay);
    request->next_try = after(now, request->delay);
    uint64_t asked = JL_MIN(retry_after_seconds, LONGEST_DELAY / JL_SECOND) * JL_SECOND;
    schedule->next_try = after(now, JL_MAX(schedule->delay, asked));
    return is_hopeless;
}
