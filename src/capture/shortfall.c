#include "capture/shortfall.h"

#include "capture/thread_probe.h"
#include "support/clock.h"
#include "support/must.h"

#define SYSTEM_TIME_SLACK (50 * JL_MILLISECOND)

enum {
    MAX_EVENTS_PER_CLAIM = 1000
};

static const char in_kernel[] = "in the kernel", short_threads[] = "short threads",
                  lost[] = "lost or held back";

struct thread {
    uint32_t pid;
    uint64_t covered; /* its CPU time from before the recording, in samples, or given to it here */
};

struct process {
    uint32_t thread_count;
    uint32_t ended_count; /* its threads and children that have ended in this stretch */
    uint64_t sampled;     /* in this stretch, with those children's */
    uint32_t parent;
    bool has_had_others; /* any thread but its first, or any child */
    uint64_t explained;  /* while claims are made: by those of its threads */
    uint64_t put_in_kernel;
};

/* Time that is probably a thread's, or with tid 0 some ended thread's. */
struct claim {
    uint32_t pid, tid;
    const char *reason;
    double time;
};

struct piece {
    uint64_t time;
    uint32_t count;
    const struct claim *claim;
};

struct jl_shortfall {
    struct jl_cpu_accounts *accounts;
    const struct jl_source_facts *facts;
    struct jl_map threads, processes;
    JL_ARRAY(struct claim) claims;
    JL_ARRAY(struct piece) pieces;
};

static void *value_in(const struct jl_map *map, size_t slot)
{
    return (void *)(uintptr_t)map->slots[slot].value;
}

static void free_values(struct jl_map *map)
{
    for (size_t slot = 0; slot < map->capacity; slot++)
        free(value_in(map, slot));
    jl_map_deinit(map);
}

struct jl_shortfall *jl_shortfall_create(struct jl_cpu_accounts *accounts,
                                         const struct jl_source_facts *facts)
{
    struct jl_shortfall shortfall = {accounts, facts};
    return jl_must_copy(&shortfall, sizeof shortfall);
}

void jl_shortfall_destroy(struct jl_shortfall *shortfall)
{
    free_values(&shortfall->threads);
    free_values(&shortfall->processes);
    JL_ARRAY_FREE(&shortfall->claims);
    JL_ARRAY_FREE(&shortfall->pieces);
    free(shortfall);
}

static bool read_running_time(uint32_t pid, uint32_t tid, uint64_t *running)
{
    struct jl_thread_probe probe;
    struct jl_thread_times times = {0};
    jl_thread_probe_init(&probe, pid, tid);
    bool was_read = jl_thread_probe_times(&probe, &times);
    jl_thread_probe_deinit(&probe);
    *running = times.running;
    return was_read;
}

static struct process *add_thread(struct jl_shortfall *shortfall, uint32_t pid, uint32_t tid,
                                  bool is_newborn)
{
    struct process *process = jl_map_get_pointer(&shortfall->processes, pid);
    if (!process) {
        process = jl_must_alloc(1, sizeof *process);
        JL_MUST(jl_map_put(&shortfall->processes, pid, (uintptr_t)process));
    }
    if (jl_map_get(&shortfall->threads, tid))
        return process;
    struct thread thread = {.pid = pid};
    if (!is_newborn)
        (void)read_running_time(pid, tid, &thread.covered);
    JL_MUST(jl_map_put(&shortfall->threads, tid, (uintptr_t)jl_must_copy(&thread, sizeof thread)));
    process->thread_count++;
    process->has_had_others |= tid != pid;
    return process;
}

static bool is_command(const struct jl_shortfall *shortfall, uint32_t pid)
{
    const struct jl_target *target = shortfall->accounts->target;
    return target->kind == JL_TARGET_COMMAND && pid == (uint32_t)target->pid;
}

static void remove_thread(struct jl_shortfall *shortfall, uint32_t tid)
{
    struct thread *thread = jl_map_get_pointer(&shortfall->threads, tid);
    if (!thread)
        return;
    uint32_t pid = thread->pid;
    struct process *process = jl_map_get_pointer(&shortfall->processes, pid);
    jl_map_remove(&shortfall->threads, tid);
    free(thread);
    process->ended_count++;
    /* The command's last reading comes after its end. Another's time goes to its parent. */
    if (--process->thread_count || is_command(shortfall, pid))
        return;
    struct process *parent = jl_map_get_pointer(&shortfall->processes, process->parent);
    if (parent) {
        parent->ended_count += process->ended_count;
        parent->sampled += process->sampled;
        parent->has_had_others = true;
    }
    jl_map_remove(&shortfall->processes, pid);
    free(process);
}

static void add_sample(struct jl_shortfall *shortfall, const struct jl_event *event)
{
    struct thread *thread = jl_map_get_pointer(&shortfall->threads, event->tid);
    struct process *process = jl_map_get_pointer(&shortfall->processes, event->pid);
    if (thread)
        thread->covered += event->sample.weight;
    if (process)
        process->sampled += event->sample.weight;
}

void jl_shortfall_follow(struct jl_shortfall *shortfall, const struct jl_event *event)
{
    if (event->kind == JL_EVENT_SAMPLE && !event->sample.is_waiting) {
        add_sample(shortfall, event);
    } else if (event->kind == JL_EVENT_FORK) {
        struct process *process = add_thread(shortfall, event->pid, event->tid, !event->is_existing);
        if (event->pid != event->fork.parent_pid)
            process->parent = event->fork.parent_pid;
    } else if (event->kind == JL_EVENT_NAME) {
        add_thread(shortfall, event->pid, event->tid, !event->is_existing);
    } else if (event->kind == JL_EVENT_EXIT) {
        remove_thread(shortfall, event->tid);
    }
}

static double claim_for_threads(struct jl_shortfall *shortfall, const char *reason)
{
    double total = 0;
    for (size_t slot = 0; slot < shortfall->threads.capacity; slot++) {
        const struct thread *thread = value_in(&shortfall->threads, slot);
        uint32_t tid = (uint32_t)shortfall->threads.slots[slot].key;
        const struct jl_cpu_account *account =
            thread ? jl_map_get_pointer(&shortfall->accounts->by_pid, thread->pid) : NULL;
        uint64_t running;
        /* Less than an interval is only the way to the thread's next sample. */
        if (!account || !account->used || !read_running_time(thread->pid, tid, &running) ||
            running < thread->covered + shortfall->facts->interval)
            continue;
        struct process *process = jl_map_get_pointer(&shortfall->processes, thread->pid);
        process->explained += running - thread->covered;
        total += (double)(running - thread->covered);
        JL_PUSH(&shortfall->claims,
                (struct claim){thread->pid, tid, reason, (double)(running - thread->covered)});
    }
    return total;
}

/* A thread that ends takes up to an interval with it. More than that has the usual reason. */
static double claim_for_processes(struct jl_shortfall *shortfall, const char *reason)
{
    double total = 0;
    for (size_t slot = 0; slot < shortfall->processes.capacity; slot++) {
        const struct process *process = value_in(&shortfall->processes, slot);
        uint32_t pid = (uint32_t)shortfall->processes.slots[slot].key;
        const struct jl_cpu_account *account =
            process ? jl_map_get_pointer(&shortfall->accounts->by_pid, pid) : NULL;
        if (!account || account->used <= process->sampled + process->explained)
            continue;
        uint64_t rest = account->used - process->sampled - process->explained;
        uint64_t brief = process->has_had_others && !shortfall->facts->samples_cpus
                             ? JL_MIN(rest, process->ended_count * shortfall->facts->interval)
                             : 0;
        uint32_t tid = process->has_had_others ? 0 : pid;
        JL_PUSH(&shortfall->claims, (struct claim){pid, tid, short_threads, (double)brief});
        JL_PUSH(&shortfall->claims, (struct claim){pid, tid, reason, (double)(rest - brief)});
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
static void grant(struct jl_shortfall *shortfall, struct claim *claim, uint64_t time)
{
    struct thread *thread = jl_map_get_pointer(&shortfall->threads, claim->tid);
    struct process *process = jl_map_get_pointer(&shortfall->processes, claim->pid);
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

static void spread(struct jl_shortfall *shortfall, const struct claim *claim, uint64_t intervals,
                   struct jl_unsampled_stretch stretch)
{
    uint64_t count = JL_MIN(intervals, (uint64_t)MAX_EVENTS_PER_CLAIM);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t time = stretch.start + (stretch.end - stretch.start) / (2 * count) * (2 * i + 1);
        uint64_t share = intervals * (i + 1) / count - intervals * i / count;
        JL_PUSH(&shortfall->pieces, (struct piece){time, (uint32_t)share, claim});
    }
}

static int compare_times(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

uint64_t jl_shortfall_deliver(struct jl_shortfall *shortfall, struct jl_unsampled_stretch stretch,
                              const struct jl_event_sink *sink)
{
    uint64_t interval = shortfall->facts->interval, granted = 0;
    double claimed = 0;
    make_claims(shortfall, (double)stretch.missing,
                shortfall->facts->lacks_kernel && !stretch.has_losses ? in_kernel : lost);
    shortfall->pieces.count = 0;
    for (size_t i = 0; i < shortfall->claims.count; i++) {
        struct claim *claim = &shortfall->claims.items[i];
        claimed += claim->time;
        uint64_t intervals = (uint64_t)claimed / interval - granted;
        granted += intervals;
        grant(shortfall, claim, intervals * interval);
        spread(shortfall, claim, intervals, stretch);
    }
    if (shortfall->pieces.count)
        qsort(shortfall->pieces.items, shortfall->pieces.count, sizeof(struct piece), compare_times);
    for (size_t i = 0; i < shortfall->pieces.count; i++) {
        const struct piece *piece = &shortfall->pieces.items[i];
        struct jl_event event = {JL_EVENT_UNSAMPLED, piece->claim->pid, piece->claim->tid,
                                 piece->time, .unsampled = {piece->count, piece->claim->reason}};
        sink->deliver(sink->context, &event);
    }
    jl_shortfall_end_stretch(shortfall);
    return granted * interval;
}

void jl_shortfall_end_stretch(struct jl_shortfall *shortfall)
{
    for (size_t slot = 0; slot < shortfall->processes.capacity; slot++) {
        struct process *process = value_in(&shortfall->processes, slot);
        if (process)
            process->sampled = process->explained = process->ended_count = 0;
    }
    const struct jl_map *accounts = &shortfall->accounts->by_pid;
    for (size_t slot = 0; slot < accounts->capacity; slot++) {
        struct jl_cpu_account *account = value_in(accounts, slot);
        if (account)
            account->used = 0;
    }
}
