#include "capture/shortfall.h"

#include "capture/procfs.h"
#include "support/clock.h"
#include "support/must.h"

#define SYSTEM_TIME_SLACK (50 * JL_MILLISECOND)

enum {
    MAX_EVENTS_PER_CLAIM = 1000
};

static const char in_kernel[] = "in the kernel", ended_threads[] = "ended threads",
                  lost[] = "lost or held back";

struct jl_thread_coverage {
    uint64_t covered; /* its CPU time from before the recording, in samples, or given to it here */
};

struct jl_process_coverage {
    uint32_t ended_count; /* its threads and children that have ended in this stretch */
    uint64_t sampled;     /* in this stretch, with those children's */
    bool has_had_others;  /* any thread but its first, or any child */
    uint64_t explained;   /* while claims are made: by those of its threads */
    uint64_t put_in_kernel;
};

/* Time that is probably a thread's, or with tid 0 some ended thread's. */
struct time_claim {
    uint32_t pid, tid;
    const char *reason;
    double time;
};

/* A part of a claim, placed in time. */
struct portion {
    uint64_t time;
    uint32_t count;
    const struct time_claim *claim;
};

struct jl_shortfall {
    struct jl_live_threads *threads;
    struct jl_cpu_accounts *accounts;
    const struct jl_source_facts *facts;
    struct jl_process_coverage command; /* its last reading comes after it has left the table */
    struct jl_map earlier_times; /* by tid: what a thread had used when the recording began */
    JL_ARRAY(struct time_claim) claims;
    JL_ARRAY(struct portion) portions;
};

static bool read_running_time(uint32_t pid, uint32_t tid, uint64_t *running)
{
    struct jl_thread_times times = {0};
    bool was_read = jl_read_thread_times(pid, tid, &times);
    *running = times.running;
    return was_read;
}

static void note_earlier_times(struct jl_shortfall *shortfall, uint32_t pid)
{
    struct jl_ids tids = {0};
    jl_list_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        uint64_t running;
        if (read_running_time(pid, tids.items[i], &running))
            JL_MUST(jl_map_put(&shortfall->earlier_times, tids.items[i], JL_MAX(running, 1)));
    }
    JL_ARRAY_FREE(&tids);
}

struct jl_shortfall *jl_shortfall_create(struct jl_live_threads *threads,
                                         struct jl_cpu_accounts *accounts,
                                         const struct jl_source_facts *facts)
{
    struct jl_shortfall *shortfall =
        jl_must_copy(&(struct jl_shortfall){threads, accounts, facts}, sizeof *shortfall);
    size_t at = 0;
    for (const struct jl_cpu_account *account;
         (account = jl_map_next_pointer(&accounts->by_pid, &at));)
        note_earlier_times(shortfall, account->pid);
    return shortfall;
}

void jl_shortfall_destroy(struct jl_shortfall *shortfall)
{
    jl_map_deinit(&shortfall->earlier_times);
    JL_ARRAY_FREE(&shortfall->claims);
    JL_ARRAY_FREE(&shortfall->portions);
    free(shortfall);
}

static bool is_command(const struct jl_shortfall *shortfall, uint32_t pid)
{
    const struct jl_target *target = shortfall->accounts->target;
    return target->kind == JL_TARGET_COMMAND && pid == (uint32_t)target->pid;
}

/* NULL for a process that is not known. */
static struct jl_process_coverage *process_coverage(struct jl_shortfall *shortfall, uint32_t pid)
{
    if (is_command(shortfall, pid))
        return &shortfall->command;
    struct jl_live_process *process = jl_live_process(shortfall->threads, pid);
    if (process && !process->coverage)
        process->coverage = jl_must_alloc(1, sizeof *process->coverage);
    return process ? process->coverage : NULL;
}

static struct jl_thread_coverage *thread_coverage(const struct jl_shortfall *shortfall,
                                                  uint32_t tid)
{
    const struct jl_live_thread *thread = jl_live_thread(shortfall->threads, tid);
    return thread ? thread->coverage : NULL;
}

static void add_thread(struct jl_shortfall *shortfall, const struct jl_event *event)
{
    struct jl_live_thread *thread = jl_live_thread(shortfall->threads, event->tid);
    if (!thread || thread->coverage)
        return;
    uint32_t pid = thread->process->pid;
    thread->coverage = jl_must_alloc(1, sizeof *thread->coverage);
    uint64_t earlier = jl_map_get(&shortfall->earlier_times, thread->tid);
    jl_map_remove(&shortfall->earlier_times, thread->tid);
    if (!thread->start_time && !earlier)
        (void)read_running_time(pid, thread->tid, &earlier);
    thread->coverage->covered = thread->start_time ? 0 : earlier;
    process_coverage(shortfall, pid)->has_had_others |= thread->tid != pid;
}

/* The time of a process that ends goes to its parent. */
static void end_thread(struct jl_shortfall *shortfall, uint32_t tid)
{
    const struct jl_live_thread *thread = jl_live_thread(shortfall->threads, tid);
    if (!thread)
        return;
    const struct jl_live_process *process = thread->process;
    struct jl_process_coverage *own = process_coverage(shortfall, process->pid);
    struct jl_process_coverage *parent = process_coverage(shortfall, process->parent);
    own->ended_count++;
    if (process->thread_count > 1 || !parent)
        return;
    parent->ended_count += own->ended_count;
    parent->sampled += own->sampled;
    parent->has_had_others = true;
}

static void add_sample(struct jl_shortfall *shortfall, const struct jl_event *event)
{
    struct jl_thread_coverage *thread = thread_coverage(shortfall, event->tid);
    struct jl_process_coverage *process = process_coverage(shortfall, event->pid);
    if (thread)
        thread->covered += event->sample.weight;
    if (process)
        process->sampled += event->sample.weight;
}

void jl_shortfall_follow(struct jl_shortfall *shortfall, const struct jl_event *event)
{
    if (event->kind == JL_EVENT_SAMPLE && !event->sample.is_waiting)
        add_sample(shortfall, event);
    else if (event->kind == JL_EVENT_FORK || event->kind == JL_EVENT_NAME)
        add_thread(shortfall, event);
    else if (event->kind == JL_EVENT_EXIT)
        end_thread(shortfall, event->tid);
}

static uint32_t ended_count_of(struct jl_shortfall *shortfall, const struct jl_cpu_account *account)
{
    const struct jl_process_coverage *process = process_coverage(shortfall, account->pid);
    return process && process->has_had_others ? process->ended_count : 0;
}

void jl_shortfall_add_unreaped(struct jl_shortfall *shortfall, uint64_t time)
{
    const struct jl_map *accounts = &shortfall->accounts->by_pid;
    double ended = 0;
    size_t at = 0;
    for (const struct jl_cpu_account *account; (account = jl_map_next_pointer(accounts, &at));)
        ended += ended_count_of(shortfall, account);
    at = 0;
    for (struct jl_cpu_account *account;
         ended > 0 && (account = jl_map_next_pointer(accounts, &at));)
        account->used += (uint64_t)((double)time * ended_count_of(shortfall, account) / ended);
}

static double claim_for_threads(struct jl_shortfall *shortfall, const char *reason)
{
    double total = 0;
    size_t at = 0;
    for (const struct jl_live_thread *thread;
         (thread = jl_live_threads_next(shortfall->threads, &at));) {
        uint32_t pid = thread->process->pid;
        const struct jl_cpu_account *account =
            jl_map_get_pointer(&shortfall->accounts->by_pid, pid);
        uint64_t running;
        /* Less than an interval is only the way to the thread's next sample. */
        if (!thread->coverage || !account || !account->used ||
            !read_running_time(pid, thread->tid, &running) ||
            running < thread->coverage->covered + shortfall->facts->interval)
            continue;
        uint64_t uncovered = running - thread->coverage->covered;
        process_coverage(shortfall, pid)->explained += uncovered;
        total += (double)uncovered;
        JL_PUSH(&shortfall->claims,
                (struct time_claim){pid, thread->tid, thread->is_traced ? lost : reason,
                                    (double)uncovered});
    }
    return total;
}

/* A thread that ends takes up to an interval with it. More than that has the usual reason. */
static double claim_for_processes(struct jl_shortfall *shortfall, const char *reason)
{
    double total = 0;
    size_t at = 0;
    for (const struct jl_cpu_account *account;
         (account = jl_map_next_pointer(&shortfall->accounts->by_pid, &at));) {
        uint32_t pid = account->pid;
        const struct jl_process_coverage *process = process_coverage(shortfall, pid);
        if (!process || account->used <= process->sampled + process->explained)
            continue;
        uint64_t rest = account->used - process->sampled - process->explained;
        uint64_t brief = process->has_had_others && !shortfall->facts->samples_cpus
                             ? JL_MIN(rest, process->ended_count * shortfall->facts->interval)
                             : 0;
        uint32_t tid = process->has_had_others ? 0 : pid;
        JL_PUSH(&shortfall->claims, (struct time_claim){pid, tid, ended_threads, (double)brief});
        JL_PUSH(&shortfall->claims, (struct time_claim){pid, tid, reason, (double)(rest - brief)});
        total += (double)rest;
    }
    return total;
}

static void scale_claims(struct jl_shortfall *shortfall, size_t first, double factor)
{
    for (size_t i = first; i < shortfall->claims.count; i++)
        shortfall->claims.items[i].time *= factor;
}

/* Living threads can be read one by one, and come first. Processes share what is left. */
static void make_claims(struct jl_shortfall *shortfall, double missing, const char *reason)
{
    shortfall->claims.count = 0;
    double claimed = claim_for_threads(shortfall, reason);
    if (claimed >= missing) {
        scale_claims(shortfall, 0, missing / claimed);
        return;
    }
    size_t first = shortfall->claims.count;
    double rest = claim_for_processes(shortfall, reason);
    if (rest > 0)
        scale_claims(shortfall, first, (missing - claimed) / rest);
}

/* The kernel tells system time from user time only by its ticks, so it bounds the claim loosely. */
static void grant(struct jl_shortfall *shortfall, struct time_claim *claim, uint64_t time)
{
    struct jl_thread_coverage *thread = thread_coverage(shortfall, claim->tid);
    struct jl_process_coverage *process = process_coverage(shortfall, claim->pid);
    const struct jl_cpu_account *account =
        jl_map_get_pointer(&shortfall->accounts->by_pid, claim->pid);
    if (thread)
        thread->covered += time;
    if (claim->reason != in_kernel)
        return;
    if (process->put_in_kernel + time > 2 * account->system_time + SYSTEM_TIME_SLACK)
        claim->reason = lost;
    else
        process->put_in_kernel += time;
}

static void spread(struct jl_shortfall *shortfall, const struct time_claim *claim,
                   uint64_t intervals, struct jl_unsampled_stretch stretch)
{
    uint64_t count = JL_MIN(intervals, (uint64_t)MAX_EVENTS_PER_CLAIM);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t time = stretch.start + (stretch.end - stretch.start) / (2 * count) * (2 * i + 1);
        uint64_t share = intervals * (i + 1) / count - intervals * i / count;
        JL_PUSH(&shortfall->portions, (struct portion){time, (uint32_t)share, claim});
    }
}

static int compare_times(const void *left, const void *right)
{
    const struct portion *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

uint64_t jl_shortfall_deliver(struct jl_shortfall *shortfall, struct jl_unsampled_stretch stretch,
                              const struct jl_event_sink *sink)
{
    uint64_t interval = shortfall->facts->interval, granted = 0;
    double claimed = 0;
    make_claims(shortfall, (double)stretch.missing,
                shortfall->facts->lacks_kernel && !stretch.has_losses ? in_kernel : lost);
    shortfall->portions.count = 0;
    for (size_t i = 0; i < shortfall->claims.count; i++) {
        struct time_claim *claim = &shortfall->claims.items[i];
        claimed += claim->time;
        uint64_t intervals = (uint64_t)claimed / interval - granted;
        granted += intervals;
        grant(shortfall, claim, intervals * interval);
        spread(shortfall, claim, intervals, stretch);
    }
    if (shortfall->portions.count)
        qsort(shortfall->portions.items, shortfall->portions.count, sizeof(struct portion),
              compare_times);
    for (size_t i = 0; i < shortfall->portions.count; i++) {
        const struct portion *portion = &shortfall->portions.items[i];
        struct jl_event event = {JL_EVENT_UNSAMPLED, portion->claim->pid, portion->claim->tid,
                                 portion->time,
                                 .unsampled = {portion->count, portion->claim->reason}};
        sink->deliver(sink->context, &event);
    }
    jl_shortfall_end_stretch(shortfall);
    return granted * interval;
}

static void clear_stretch(struct jl_process_coverage *process)
{
    if (process)
        process->sampled = process->explained = process->ended_count = 0;
}

void jl_shortfall_end_stretch(struct jl_shortfall *shortfall)
{
    clear_stretch(&shortfall->command);
    size_t at = 0;
    for (const struct jl_live_process *process;
         (process = jl_map_next_pointer(&shortfall->threads->processes, &at));)
        clear_stretch(process->coverage);
    at = 0;
    for (struct jl_cpu_account *account;
         (account = jl_map_next_pointer(&shortfall->accounts->by_pid, &at));)
        account->used = 0;
}
