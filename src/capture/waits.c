#include "capture/waits.h"

#include <errno.h>

#include "capture/bpf/thread_reader.h"
#include "capture/host.h"
#include "capture/process_tree.h"
#include "capture/thread_memory.h"
#include "support/clock.h"
#include "support/must.h"

#define MIN_PERIOD (2 * JL_MILLISECOND)
#define MAX_PERIOD (100 * JL_MILLISECOND)
#define MAX_LAG (10 * JL_MILLISECOND)      /* of the accounts, which the kernel's tick updates */
#define MAX_LATENESS (50 * JL_MILLISECOND) /* of a look that stands for all since the last */
#define TELLING_PERIOD (500 * JL_MILLISECOND)

enum {
    SHARE_OF_SLEEP_BETWEEN_LOOKS = 64, /* the end of a wait is known to one part in this many */
    REST_PER_LOOKING_TIME = 20,
};

struct jl_waiter {
    struct jl_live_thread *thread;
    struct jl_thread_times times; /* at the last look */
    uint64_t looked_at, next_look;
    int64_t unplaced; /* waiting that has no stack yet; the accounts lag, so it can be negative */
    uint64_t asleep_from; /* when the current wait's stack was delivered, or 0 */
    uint64_t untold;      /* waiting that belongs to that stack */
};

struct jl_waits {
    struct jl_waits_host host;
    struct jl_thread_reader *reader; /* or NULL */
    struct jl_map unmet; /* by tid: waiters from the start, until their threads' first look */
    struct jl_ids fallen_asleep; /* found in this look, and still without a stack */
    uint64_t period, due;
    uint64_t pace; /* the time between the last round of looks and the next, if nothing delays it */
    bool has_warned;
    struct jl_thread_memory memory;
};

static void note_first_times(struct jl_waits *waits, uint32_t pid)
{
    struct jl_ids tids = {0};
    jl_list_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        struct jl_waiter waiter = {.looked_at = jl_now()};
        if (!jl_map_get(&waits->unmet, tids.items[i]) &&
            jl_read_thread_times(pid, tids.items[i], &waiter.times))
            JL_MUST(jl_map_put(&waits->unmet, tids.items[i],
                               (uintptr_t)jl_must_copy(&waiter, sizeof waiter)));
    }
    JL_ARRAY_FREE(&tids);
}

struct jl_waits *jl_waits_create(struct jl_waits_host host, const struct jl_target *target)
{
    struct jl_waits *waits = jl_must_alloc(1, sizeof *waits);
    waits->host = host;
    waits->reader = host.uses_bpf ? jl_thread_reader_create() : NULL;
    waits->period = JL_MAX(host.interval, MIN_PERIOD);
    struct jl_ids pids = {0};
    jl_list_target_processes(target, &pids);
    for (size_t i = 0; i < pids.count; i++)
        note_first_times(waits, pids.items[i]);
    JL_ARRAY_FREE(&pids);
    return waits;
}

static struct jl_waiter *find_waiter(const struct jl_waits *waits, uint32_t tid)
{
    const struct jl_live_thread *thread = jl_live_thread(waits->host.threads, tid);
    return thread ? thread->waiter : NULL;
}

void jl_waits_destroy(struct jl_waits *waits)
{
    if (!waits)
        return;
    size_t at = 0;
    for (struct jl_waiter *waiter; (waiter = jl_map_next_pointer(&waits->unmet, &at));)
        free(waiter);
    jl_map_deinit(&waits->unmet);
    jl_thread_reader_destroy(waits->reader);
    JL_ARRAY_FREE(&waits->fallen_asleep);
    free(waits);
}

uint64_t jl_waits_due(const struct jl_waits *waits)
{
    return waits ? waits->due : UINT64_MAX;
}

static struct jl_event event_for(const struct jl_waits *waits, const struct jl_waiter *waiter,
                                 enum jl_event_kind kind)
{
    return (struct jl_event){kind, waiter->thread->process->pid, waiter->thread->tid,
                             waits->host.threads->time};
}

static void tell(struct jl_waits *waits, const struct jl_event_sink *sink, struct jl_waiter *waiter)
{
    struct jl_event event = event_for(waits, waiter, JL_EVENT_WAIT);
    event.wait.duration = waiter->untold;
    if (waiter->untold)
        sink->deliver(sink->context, &event);
    waiter->untold = 0;
}

static bool read_times(struct jl_waiter *waiter, bool *has_run)
{
    struct jl_thread_times times;
    if (!jl_thread_probe_times(jl_live_thread_probe(waiter->thread), &times))
        return false;
    uint64_t now = jl_now();
    *has_run = jl_thread_has_run(waiter->times, times);
    if (waiter->looked_at)
        waiter->unplaced += (int64_t)(now - waiter->looked_at) -
                            (int64_t)(times.running - waiter->times.running) -
                            (int64_t)(times.queued - waiter->times.queued);
    waiter->unplaced = JL_MAX(waiter->unplaced, -(int64_t)MAX_LAG);
    waiter->times = times;
    waiter->looked_at = now;
    return true;
}

static bool is_asleep(const struct jl_waiter *waiter)
{
    struct jl_proc_stat stat;
    return jl_thread_probe_stat(jl_live_thread_probe(waiter->thread), &stat) &&
           strchr("SDT", stat.state);
}

/* Returns false if no user thread is asleep after all. A stack that we may not see is empty. */
static bool read_stack(struct jl_waits *waits, struct jl_waiter *waiter,
                       struct jl_sample_event *sample)
{
    if (!jl_thread_reader_read(waits->reader, waiter->thread->tid, sample) &&
        !jl_thread_probe_sleeper(jl_live_thread_probe(waiter->thread), &sample->registers)) {
        if (errno != EPERM && errno != EACCES)
            return false;
        if (!waits->has_warned)
            jl_warn("waits in process %u have no stacks: that needs the right to trace it (see "
                    "`jitlens doctor`)",
                    waiter->thread->process->pid);
        waits->has_warned = true;
        return true;
    }
    return sample->registers.pc.address &&
           jl_thread_memory_open(&waits->memory, jl_live_thread_probe(waiter->thread),
                                 &waiter->times, &waiter->thread->needs, sample);
}

static void go_on_waiting(struct jl_waits *waits, const struct jl_event_sink *sink,
                          struct jl_waiter *waiter)
{
    if (waiter->unplaced > 0) {
        waiter->untold += (uint64_t)waiter->unplaced;
        waiter->unplaced = 0;
    }
    if (waiter->untold >= TELLING_PERIOD)
        tell(waits, sink, waiter);
    uint64_t rest = (waiter->looked_at - waiter->asleep_from) / SHARE_OF_SLEEP_BETWEEN_LOOKS;
    waiter->next_look = waiter->looked_at + JL_MIN(rest, MAX_PERIOD);
}

static void begin_wait(struct jl_waits *waits, const struct jl_event_sink *sink, uint32_t tid)
{
    struct jl_waiter *waiter = find_waiter(waits, tid);
    if (waiter)
        waits->host.catch_up(waits->host.context, sink, tid, waiter->looked_at);
    waiter = find_waiter(waits, tid); /* the thread may have ended meanwhile */
    if (!waiter)
        return;
    struct jl_event event = event_for(waits, waiter, JL_EVENT_SAMPLE);
    event.sample.is_waiting = true;
    if (!read_stack(waits, waiter, &event.sample))
        return;
    sink->deliver(sink->context, &event);
    jl_thread_memory_note_needs(&waits->memory, &waiter->thread->needs);
    waiter->asleep_from = waiter->looked_at;
    go_on_waiting(waits, sink, waiter);
}

/*
 * A thread that ran while the recorder was held up may have waited anywhere. Of what it has waited
 * since the last look, the part that fell in the delay is given to no stack.
 */
static void tell_unseen(struct jl_waits *waits, const struct jl_event_sink *sink,
                        struct jl_waiter *waiter, const struct jl_waiter *before)
{
    uint64_t due = JL_MAX(before->next_look, before->looked_at) + waits->pace + MAX_LATENESS;
    int64_t waited = waiter->unplaced - JL_MAX(before->unplaced, 0);
    if (waiter->looked_at <= due || waited <= 0)
        return;
    double part =
        (double)(waiter->looked_at - due) / (double)(waiter->looked_at - before->looked_at);
    struct jl_event event = event_for(waits, waiter, JL_EVENT_UNSEEN_WAIT);
    event.wait.duration = (uint64_t)(part * (double)waited);
    waiter->unplaced -= (int64_t)event.wait.duration;
    sink->deliver(sink->context, &event);
}

static void look_at(struct jl_waits *waits, const struct jl_event_sink *sink,
                    struct jl_waiter *waiter)
{
    bool has_run;
    const struct jl_waiter before = *waiter;
    if (!read_times(waiter, &has_run))
        return;
    if (has_run) {
        tell(waits, sink, waiter);
        tell_unseen(waits, sink, waiter, &before);
        waiter->asleep_from = 0;
    }
    waiter->next_look = 0;
    /* A thread that was woken but has not yet had a CPU has the same times. */
    if (!is_asleep(waiter))
        return;
    if (waiter->asleep_from)
        go_on_waiting(waits, sink, waiter);
    else
        JL_PUSH(&waits->fallen_asleep, waiter->thread->tid);
}

/* Waiting counts from the thread's start or the recording's, however late the first look comes. */
static struct jl_waiter *waiter_for(struct jl_waits *waits, struct jl_live_thread *thread)
{
    if (thread->waiter)
        return thread->waiter;
    struct jl_waiter *unmet = jl_map_get_pointer(&waits->unmet, thread->tid);
    struct jl_waiter waiter =
        unmet && !thread->start_time ? *unmet : (struct jl_waiter){.looked_at = thread->start_time};
    jl_map_remove(&waits->unmet, thread->tid);
    free(unmet);
    waiter.thread = thread;
    thread->waiter = jl_must_copy(&waiter, sizeof waiter);
    return thread->waiter;
}

void jl_waits_look(struct jl_waits *waits, const struct jl_event_sink *sink)
{
    uint64_t now = jl_now();
    if (now < jl_waits_due(waits))
        return;
    waits->fallen_asleep.count = 0;
    uint64_t cost_before = jl_read_clock(CLOCK_THREAD_CPUTIME_ID);
    size_t at = 0;
    for (struct jl_live_thread *thread; (thread = jl_live_threads_next(waits->host.threads, &at));)
        if (waiter_for(waits, thread)->next_look <= now)
            look_at(waits, sink, thread->waiter);
    for (size_t i = 0; i < waits->fallen_asleep.count; i++)
        begin_wait(waits, sink, waits->fallen_asleep.items[i]);
    uint64_t cost = jl_read_clock(CLOCK_THREAD_CPUTIME_ID) - cost_before;
    uint64_t rest = JL_MIN(cost * REST_PER_LOOKING_TIME, MAX_PERIOD);
    rest = jl_jittered(JL_MAX(waits->period, rest));
    waits->pace = cost + rest;
    waits->due = jl_now() + rest;
}

/* An exec ends the waits of all threads of a process. */
static void follow_exec(struct jl_waits *waits, const struct jl_event_sink *sink,
                        const struct jl_event *event)
{
    const struct jl_live_process *process = jl_live_process(waits->host.threads, event->pid);
    struct jl_waiter *first = find_waiter(waits, event->tid);
    if (first) {
        tell(waits, sink, first);
        *first = (struct jl_waiter){first->thread, first->times, event->time};
    }
    if (!process || (process->thread_count == 1 && jl_live_thread(waits->host.threads, event->tid)))
        return;
    size_t at = 0;
    for (struct jl_live_thread *thread; (thread = jl_live_threads_next(waits->host.threads, &at));)
        if (thread->process == process && thread->waiter)
            tell(waits, sink, thread->waiter);
}

void jl_waits_follow(struct jl_waits *waits, const struct jl_event_sink *sink,
                     const struct jl_event *event)
{
    if (!waits)
        return;
    struct jl_waiter *waiter = find_waiter(waits, event->tid);
    if (event->kind == JL_EVENT_NAME && event->name.is_exec)
        follow_exec(waits, sink, event);
    else if (waiter && (event->kind == JL_EVENT_FORK || event->kind == JL_EVENT_EXIT))
        tell(waits, sink, waiter);
}

void jl_waits_excuse(struct jl_waits *waits, uint32_t tid, uint64_t duration)
{
    struct jl_waiter *waiter = waits ? find_waiter(waits, tid) : NULL;
    if (waiter)
        waiter->unplaced -= (int64_t)duration;
}

void jl_waits_finish(struct jl_waits *waits, const struct jl_event_sink *sink)
{
    size_t at = 0;
    for (struct jl_live_thread *thread;
         waits && (thread = jl_live_threads_next(waits->host.threads, &at));) {
        struct jl_waiter *waiter = thread->waiter;
        if (waiter && waiter->asleep_from)
            look_at(waits, sink, waiter);
        if (waiter)
            tell(waits, sink, waiter);
    }
}
