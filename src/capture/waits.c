#include "capture/waits.h"

#include <errno.h>

#include "capture/bpf/copier.h"
#include "capture/procfs.h"
#include "capture/thread_memory.h"
#include "support/clock.h"
#include "support/must.h"

#define SHORTEST_PERIOD (2 * JL_MILLISECOND)
#define LONGEST_PERIOD (100 * JL_MILLISECOND)
#define LONGEST_LAG (10 * JL_MILLISECOND) /* of the accounts, which the kernel's tick updates */
#define TELLING_PERIOD (500 * JL_MILLISECOND)

enum {
    SHARE_OF_SLEEP_BETWEEN_LOOKS = 64, /* the end of a wait is known to one part in this many */
    REST_PER_LOOKING_TIME = 20,
};

struct waiter {
    struct jl_thread_probe probe;
    struct jl_thread_times times; /* at the last look */
    uint64_t looked_at, next_look;
    int64_t unplaced; /* waiting that has no stack yet; the accounts lag, so it can be negative */
    uint64_t asleep_from; /* when the current wait's stack was delivered, or 0 */
    uint64_t untold;      /* waiting that belongs to that stack */
    size_t stack_needed;
};

struct jl_waits {
    struct jl_waits_host host;
    struct jl_ids fallen_asleep; /* found in this look, and still without a stack */
    struct jl_map waiters;       /* by tid */
    uint64_t period, due;
    bool has_warned;
    struct jl_thread_memory memory;
};

uint64_t jl_jittered(uint64_t period)
{
    return period / 2 + jl_hash_word(jl_now()) % JL_MAX(period, UINT64_C(1));
}

struct jl_waits *jl_waits_create(struct jl_waits_host host)
{
    struct jl_waits *waits = jl_must_alloc(1, sizeof *waits);
    waits->host = host;
    waits->period = JL_MAX(host.interval, SHORTEST_PERIOD);
    return waits;
}

static struct waiter *waiter_in(const struct jl_waits *waits, size_t slot)
{
    return (struct waiter *)(uintptr_t)waits->waiters.slots[slot].value;
}

static void free_waiter(struct waiter *waiter)
{
    if (waiter)
        jl_thread_probe_deinit(&waiter->probe);
    free(waiter);
}

void jl_waits_destroy(struct jl_waits *waits)
{
    if (!waits)
        return;
    for (size_t slot = 0; slot < waits->waiters.capacity; slot++)
        free_waiter(waiter_in(waits, slot));
    jl_map_deinit(&waits->waiters);
    JL_ARRAY_FREE(&waits->fallen_asleep);
    free(waits);
}

uint64_t jl_waits_due(const struct jl_waits *waits)
{
    return waits ? waits->due : UINT64_MAX;
}

static struct jl_event event_for(const struct jl_waits *waits, const struct waiter *waiter,
                                 enum jl_event_kind kind)
{
    return (struct jl_event){kind, waiter->probe.pid, waiter->probe.tid, waits->host.roster->time};
}

static void tell(struct jl_waits *waits, const struct jl_event_sink *sink, struct waiter *waiter)
{
    struct jl_event event = event_for(waits, waiter, JL_EVENT_WAIT);
    event.wait.duration = waiter->untold;
    if (waiter->untold)
        sink->deliver(sink->context, &event);
    waiter->untold = 0;
}

static bool read_times(struct waiter *waiter, bool *has_run)
{
    struct jl_thread_times times;
    if (!jl_thread_probe_times(&waiter->probe, &times))
        return false;
    uint64_t now = jl_now();
    *has_run = jl_thread_has_run(waiter->times, times);
    if (waiter->looked_at)
        waiter->unplaced += (int64_t)(now - waiter->looked_at) -
                            (int64_t)(times.running - waiter->times.running) -
                            (int64_t)(times.queued - waiter->times.queued);
    waiter->unplaced = JL_MAX(waiter->unplaced, -(int64_t)LONGEST_LAG);
    waiter->times = times;
    waiter->looked_at = now;
    return true;
}

static bool is_asleep(const struct waiter *waiter)
{
    struct jl_proc_stat stat;
    return jl_thread_probe_stat(&waiter->probe, &stat) && strchr("SDT", stat.state);
}

/* Returns false if there is no user thread asleep after all. A stack that we may not see is empty.
 */
static bool read_stack(struct jl_waits *waits, struct waiter *waiter,
                       struct jl_sample_event *sample)
{
    if (!(waits->host.copier &&
          jl_copier_describe_sleeper(waits->host.copier, waiter->probe.tid, sample)) &&
        !jl_thread_probe_sleeper(&waiter->probe, &sample->registers)) {
        if (errno != EPERM && errno != EACCES)
            return false;
        if (!waits->has_warned)
            jl_warn("waits in process %u have no stacks: that needs the right to trace it (see "
                    "`jitlens doctor`)",
                    waiter->probe.pid);
        waits->has_warned = true;
        return true;
    }
    return sample->registers.pc.address &&
           jl_thread_memory_open(&waits->memory, &waiter->probe, &waiter->times,
                                 waiter->stack_needed, sample);
}

static void go_on_waiting(struct jl_waits *waits, const struct jl_event_sink *sink,
                          struct waiter *waiter)
{
    if (waiter->unplaced > 0) {
        waiter->untold += (uint64_t)waiter->unplaced;
        waiter->unplaced = 0;
    }
    if (waiter->untold >= TELLING_PERIOD)
        tell(waits, sink, waiter);
    uint64_t rest = (waiter->looked_at - waiter->asleep_from) / SHARE_OF_SLEEP_BETWEEN_LOOKS;
    waiter->next_look = waiter->looked_at + JL_MIN(rest, LONGEST_PERIOD);
}

static void begin_wait(struct jl_waits *waits, const struct jl_event_sink *sink, uint32_t tid)
{
    struct waiter *waiter = jl_map_get_pointer(&waits->waiters, tid);
    if (waiter)
        waits->host.catch_up(waits->host.context, sink, tid, waiter->looked_at);
    waiter = jl_map_get_pointer(&waits->waiters, tid); /* that may have told of its end */
    if (!waiter)
        return;
    struct jl_event event = event_for(waits, waiter, JL_EVENT_SAMPLE);
    event.sample.is_waiting = true;
    if (!read_stack(waits, waiter, &event.sample))
        return;
    sink->deliver(sink->context, &event);
    waiter->stack_needed = waits->memory.stack_needed;
    waiter->asleep_from = waiter->looked_at;
    go_on_waiting(waits, sink, waiter);
}

static void look_at(struct jl_waits *waits, const struct jl_event_sink *sink, struct waiter *waiter)
{
    bool has_run;
    if (!read_times(waiter, &has_run))
        return;
    if (has_run) {
        tell(waits, sink, waiter);
        waiter->asleep_from = 0;
    }
    waiter->next_look = 0;
    /* A thread that was woken but has not yet had a CPU has the same times. */
    if (!is_asleep(waiter))
        return;
    if (waiter->asleep_from)
        go_on_waiting(waits, sink, waiter);
    else
        JL_PUSH(&waits->fallen_asleep, waiter->probe.tid);
}

static struct waiter *find_or_add(struct jl_waits *waits, uint32_t pid, uint32_t tid)
{
    struct waiter *waiter = jl_map_get_pointer(&waits->waiters, tid);
    if (waiter)
        return waiter;
    waiter = jl_must_alloc(1, sizeof *waiter);
    jl_thread_probe_init(&waiter->probe, pid, tid);
    JL_MUST(jl_map_put(&waits->waiters, tid, (uintptr_t)waiter));
    return waiter;
}

void jl_waits_look(struct jl_waits *waits, const struct jl_event_sink *sink)
{
    uint64_t now = jl_now();
    if (now < jl_waits_due(waits))
        return;
    waits->fallen_asleep.count = 0;
    const struct jl_map *threads = &waits->host.roster->threads;
    uint64_t cost_before = jl_read_clock(CLOCK_THREAD_CPUTIME_ID);
    for (size_t slot = 0; slot < threads->capacity; slot++) {
        struct jl_map_slot thread = threads->slots[slot];
        if (!thread.value)
            continue;
        struct waiter *waiter = find_or_add(waits, (uint32_t)thread.value, (uint32_t)thread.key);
        if (waiter->next_look <= now)
            look_at(waits, sink, waiter);
    }
    for (size_t i = 0; i < waits->fallen_asleep.count; i++)
        begin_wait(waits, sink, waits->fallen_asleep.items[i]);
    uint64_t cost = jl_read_clock(CLOCK_THREAD_CPUTIME_ID) - cost_before;
    uint64_t rest = JL_MIN(cost * REST_PER_LOOKING_TIME, LONGEST_PERIOD);
    waits->due = jl_now() + jl_jittered(JL_MAX(waits->period, rest));
}

void jl_waits_follow(struct jl_waits *waits, const struct jl_event_sink *sink,
                     const struct jl_event *event)
{
    bool is_exec = event->kind == JL_EVENT_NAME && event->name.is_exec;
    if (!waits || (event->kind != JL_EVENT_FORK && event->kind != JL_EVENT_EXIT && !is_exec))
        return;
    struct waiter *waiter = jl_map_get_pointer(&waits->waiters, event->tid);
    struct jl_thread_times times = {0};
    if (waiter) {
        times = is_exec ? waiter->times : times;
        tell(waits, sink, waiter);
        jl_map_remove(&waits->waiters, event->tid);
        free_waiter(waiter);
    }
    if (event->kind == JL_EVENT_EXIT)
        return;
    /* Its waiting counts from now, however late the first look at it comes. */
    waiter = find_or_add(waits, event->pid, event->tid);
    waiter->times = times;
    waiter->looked_at = event->time;
}

void jl_waits_excuse(struct jl_waits *waits, uint32_t tid, uint64_t duration)
{
    struct waiter *waiter = waits ? jl_map_get_pointer(&waits->waiters, tid) : NULL;
    if (waiter)
        waiter->unplaced -= (int64_t)duration;
}

void jl_waits_finish(struct jl_waits *waits, const struct jl_event_sink *sink)
{
    for (size_t slot = 0; waits && slot < waits->waiters.capacity; slot++) {
        struct waiter *waiter = waiter_in(waits, slot);
        if (waiter && waiter->asleep_from)
            look_at(waits, sink, waiter);
        if (waiter)
            tell(waits, sink, waiter);
    }
}
