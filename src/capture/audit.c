#include "capture/audit.h"

#include <math.h>

#include "capture/cpu_accounts.h"
#include "capture/shortfall.h"
#include "support/clock.h"
#include "support/must.h"

#define MIN_PERIOD (90 * JL_MILLISECOND)   /* just under a calm sampler's own */
#define WINDOW (10 * JL_SECOND)            /* a shortfall within the tolerance lapses after it */
#define ACCOUNTS_LAG (20 * JL_MILLISECOND) /* /proc gives the time of children in two ticks */

enum {
    REST_PER_READING_TIME = 1000,
    INTERVALS_PER_READING = 40, /* at a low rate, readings would cost more than the samples */
    TOLERATED_PARTS = 100,      /* one in so many */
    TOLERATED_INTERVALS = 3,
    TOLERATED_DEVIATIONS = 2,
    /* A mark cannot be taken back, so within a window chance gets time to even out. */
    INTERIM_DEVIATIONS = 4,
};

/* A reading is judged after the next pump, when all samples that are older have been delivered. */
struct accounts_reading {
    uint64_t start, time, used;
    uint64_t counted; /* by the sampler's timers over the same time, or 0 */
    bool is_pending;
};

struct audit {
    struct jl_source source;
    struct jl_source_operations operations;
    struct jl_source *sampler;
    struct jl_live_threads *threads;
    const struct jl_event_sink *sink; /* during a call */
    struct jl_cpu_accounts accounts;
    struct jl_shortfall *shortfall;
    struct accounts_reading reading;
    uint64_t next_reading;
    uint64_t later_samples; /* the weight of those that came after the reading */
    bool has_finished;

    /* To find the time of processes that nobody of the target's waits for. */
    bool has_children;
    uint64_t count, last_process_end;
    int64_t count_lead; /* over the accounts and what has been found */

    /* Since the last difference was settled. */
    uint64_t window_start, window_used;
    int64_t balance; /* accounted less sampled */
    bool has_losses;
};

static void prepare(void *context, uint64_t time)
{
    struct audit *audit = context;
    audit->source.facts.tsc = audit->sampler->facts.tsc;
    if (audit->sink->prepare)
        audit->sink->prepare(audit->sink->context, time);
}

static void preview(void *context, const struct jl_event *const *samples, size_t count)
{
    const struct audit *audit = context;
    audit->sink->preview(audit->sink->context, samples, count);
}

/* A count can take a system call for each thread and CPU, so it begins with the first child. */
static void note_child(struct audit *audit)
{
    if (!audit->has_children)
        audit->next_reading = 0;
    audit->has_children = true;
}

static void deliver(void *context, const struct jl_event *event)
{
    struct audit *audit = context;
    bool is_timed = event->kind == JL_EVENT_SAMPLE && !event->sample.is_waiting &&
                    audit->source.facts.events[event->sample.event].is_time;
    if (is_timed) {
        if (event->time > audit->reading.time)
            audit->later_samples += event->sample.weight;
        else
            audit->balance -= (int64_t)event->sample.weight;
    } else if (event->kind == JL_EVENT_FORK && event->pid != event->fork.parent_pid) {
        jl_cpu_accounts_open(&audit->accounts, event->pid, !event->is_existing);
        note_child(audit);
    } else if (event->kind == JL_EVENT_EXIT && event->pid == event->tid) {
        audit->last_process_end = event->time;
    } else if (event->kind == JL_EVENT_NAME) {
        jl_cpu_accounts_open(&audit->accounts, event->pid, false);
    }
    audit->has_losses |= event->kind == JL_EVENT_LOST;
    if (is_timed || event->kind != JL_EVENT_SAMPLE)
        jl_shortfall_follow(audit->shortfall, event);
    audit->sink->deliver(audit->sink->context, event);
}

static uint64_t read_count(struct audit *audit)
{
    struct jl_source *sampler = audit->sampler;
    if (!audit->has_children || !sampler->operations->count_cpu_time)
        return 0;
    uint64_t before = audit->count;
    audit->count = sampler->operations->count_cpu_time(sampler);
    return before ? audit->count - JL_MIN(before, audit->count) : 0;
}

static void take_reading(struct audit *audit)
{
    uint64_t cost_before = jl_read_clock(CLOCK_THREAD_CPUTIME_ID);
    audit->reading.used += jl_cpu_accounts_read(&audit->accounts);
    audit->reading.counted += read_count(audit);
    audit->reading.time = jl_now();
    audit->reading.is_pending = true;
    audit->balance -= (int64_t)audit->later_samples;
    audit->later_samples = 0;
    uint64_t cost = jl_read_clock(CLOCK_THREAD_CPUTIME_ID) - cost_before;
    uint64_t rest = JL_MIN(audit->source.facts.interval * INTERVALS_PER_READING, JL_SECOND / 2);
    audit->next_reading =
        audit->reading.time + JL_MAX(JL_MAX(MIN_PERIOD, rest), cost * REST_PER_READING_TIME);
}

/* How far samples may stray from the accounts when nothing is amiss. */
static int64_t tolerance(const struct audit *audit, int deviations)
{
    const struct jl_source_facts *facts = &audit->source.facts;
    double intervals = TOLERATED_INTERVALS;
    /* A CPU's timer hits a thread's short turns by chance, where a thread's own timer adds them. */
    if (facts->samples_cpus && !audit->has_losses)
        intervals += deviations * sqrt((double)audit->window_used / (double)facts->interval);
    return (int64_t)(audit->window_used / TOLERATED_PARTS) +
           (int64_t)(intervals * (double)facts->interval);
}

/*
 * A process whose parent ignores SIGCHLD, or has gone before it, takes its time to no account of
 * ours. Inherited timers have counted it. But they miss the last of each exit, and run on while a
 * virtual CPU is paused, so they are believed only where they lead and a process has ended.
 */
static uint64_t find_unreaped_time(struct audit *audit)
{
    const struct accounts_reading *reading = &audit->reading;
    if (!reading->counted)
        return 0;
    int64_t gain = (int64_t)reading->counted - (int64_t)reading->used;
    if (audit->last_process_end < reading->start)
        gain = JL_MIN(gain, 0);
    int64_t lead = JL_MAX(audit->count_lead + gain, -(int64_t)ACCOUNTS_LAG);
    audit->count_lead = JL_MIN(lead, 0);
    return (uint64_t)JL_MAX(lead, 0);
}

static void judge_reading(struct audit *audit)
{
    struct accounts_reading *reading = &audit->reading;
    uint64_t unreaped = find_unreaped_time(audit);
    if (unreaped)
        jl_shortfall_add_unreaped(audit->shortfall, unreaped);
    audit->balance += (int64_t)(reading->used + unreaped);
    audit->window_used += reading->used + unreaped;
    *reading = (struct accounts_reading){reading->time, reading->time};
    if (!audit->source.facts.interval) /* no timer runs, so no CPU time is missing */
        audit->balance = 0;
    bool is_window_over = audit->has_finished || reading->time - audit->window_start >= WINDOW;
    int64_t tolerated =
        tolerance(audit, is_window_over ? TOLERATED_DEVIATIONS : INTERIM_DEVIATIONS);
    if (audit->balance > tolerated) {
        struct jl_unsampled_stretch stretch = {audit->window_start, reading->time,
                                               (uint64_t)audit->balance, audit->has_losses};
        audit->balance -= (int64_t)jl_shortfall_deliver(audit->shortfall, stretch, audit->sink);
    } else if (is_window_over) {
        /* A surplus that chance can explain is kept, to offset a shortfall in the next window. */
        int64_t most_kept = audit->source.facts.samples_cpus ? tolerated : 0;
        audit->balance = JL_MAX(JL_MIN(audit->balance, 0), -most_kept);
        jl_shortfall_end_stretch(audit->shortfall);
    } else {
        return;
    }
    audit->window_start = reading->time;
    audit->window_used = 0;
    audit->has_losses = false;
}

static struct jl_event_sink relay_to(struct audit *audit, const struct jl_event_sink *sink)
{
    audit->sink = sink;
    audit->sampler->code_version = audit->source.code_version;
    return (struct jl_event_sink){audit, prepare, deliver, sink->preview ? preview : NULL};
}

static enum jl_pump pump(struct jl_source *source, const struct jl_event_sink *sink,
                         struct jl_error *error)
{
    struct audit *audit = (struct audit *)source;
    struct jl_event_sink own = relay_to(audit, sink);
    enum jl_pump state = audit->sampler->operations->pump(audit->sampler, &own, error);
    source->facts.sampler = audit->sampler->facts.sampler;
    if (audit->reading.is_pending)
        judge_reading(audit);
    if (state == JL_PUMP_MORE && jl_now() >= audit->next_reading)
        take_reading(audit);
    return state;
}

static void stop(struct jl_source *source, const struct jl_event_sink *sink)
{
    struct audit *audit = (struct audit *)source;
    struct jl_event_sink own = relay_to(audit, sink);
    if (audit->has_finished)
        return;
    audit->has_finished = true;
    take_reading(audit);
    audit->sampler->operations->stop(audit->sampler, &own);
    source->facts.sampler = audit->sampler->facts.sampler;
    judge_reading(audit);
}

static void destroy(struct jl_source *source)
{
    struct audit *audit = (struct audit *)source;
    audit->sampler->operations->destroy(audit->sampler);
    jl_shortfall_destroy(audit->shortfall);
    jl_live_threads_destroy(audit->threads);
    jl_cpu_accounts_deinit(&audit->accounts);
    free(audit);
}

static void note_missing(struct jl_source *source, const struct jl_event *sample, uint64_t address)
{
    struct jl_source *sampler = ((struct audit *)source)->sampler;
    sampler->operations->note_missing(sampler, sample, address);
}

static void set_plan(struct jl_source *source, uint32_t pid, const struct jl_plan *plan)
{
    struct jl_source *sampler = ((struct audit *)source)->sampler;
    sampler->operations->set_plan(sampler, pid, plan);
}

static void need_heap(struct jl_source *source, uint32_t pid)
{
    struct jl_source *sampler = ((struct audit *)source)->sampler;
    sampler->operations->need_heap(sampler, pid);
}

struct jl_source *jl_audit_wrap(struct jl_source *sampler, struct jl_live_threads *threads,
                                const struct jl_target *target)
{
    const struct jl_source_operations *offered = sampler->operations;
    struct audit *audit = jl_must_alloc(1, sizeof *audit);
    audit->source = *sampler;
    audit->operations = (struct jl_source_operations){pump,
                                                      stop,
                                                      destroy,
                                                      offered->note_missing ? note_missing : NULL,
                                                      offered->set_plan ? set_plan : NULL,
                                                      offered->need_heap ? need_heap : NULL};
    audit->source.operations = &audit->operations;
    audit->sampler = sampler;
    audit->threads = threads;
    jl_cpu_accounts_init(&audit->accounts, target);
    audit->shortfall = jl_shortfall_create(threads, &audit->accounts, &audit->source.facts);
    audit->window_start = jl_now();
    return &audit->source;
}
