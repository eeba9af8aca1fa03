#include "capture/live_threads.h"

#include <unistd.h>

#include "capture/process_tree.h"
#include "support/must.h"

struct description {
    const struct jl_event_sink *sink;
    struct jl_event event;
};

struct jl_live_threads *jl_live_threads_create(void)
{
    return jl_must_alloc(1, sizeof(struct jl_live_threads));
}

static void close_probe(struct jl_live_thread *thread)
{
    if (thread->probe.tid)
        jl_thread_probe_deinit(&thread->probe);
    thread->probe.tid = 0;
}

const struct jl_thread_probe *jl_live_thread_probe(struct jl_live_thread *thread)
{
    if (!thread->probe.tid)
        jl_thread_probe_init(&thread->probe, thread->process->pid, thread->tid);
    return &thread->probe;
}

static void remove_thread(struct jl_live_threads *threads, uint32_t tid)
{
    struct jl_live_thread *thread = jl_live_thread(threads, tid);
    if (!thread)
        return;
    struct jl_live_process *process = thread->process;
    jl_map_remove(&threads->by_tid, tid);
    close_probe(thread);
    if (thread->timer_guard >= 0)
        close(thread->timer_guard);
    free(thread->coverage);
    free(thread->waiter);
    free(thread);
    if (--process->thread_count)
        return;
    jl_map_remove(&threads->processes, process->pid);
    free(process->coverage);
    free(process->mappings);
    free(process->tracing);
    free(process);
}

/* Removes the threads for which the test holds, or all if it is NULL. */
static void remove_threads(struct jl_live_threads *threads,
                           bool (*test)(const struct jl_live_thread *thread, uint32_t pid),
                           uint32_t pid)
{
    struct jl_ids tids = {0};
    size_t at = 0;
    for (const struct jl_live_thread *thread; (thread = jl_live_threads_next(threads, &at));)
        if (!test || test(thread, pid))
            JL_PUSH(&tids, thread->tid);
    for (size_t i = 0; i < tids.count; i++)
        remove_thread(threads, tids.items[i]);
    JL_ARRAY_FREE(&tids);
}

void jl_live_threads_destroy(struct jl_live_threads *threads)
{
    remove_threads(threads, NULL, 0);
    jl_map_deinit(&threads->by_tid);
    jl_map_deinit(&threads->processes);
    free(threads);
}

struct jl_live_thread *jl_live_threads_add(struct jl_live_threads *threads, uint32_t pid,
                                           uint32_t tid)
{
    struct jl_live_thread *thread = jl_live_thread(threads, tid);
    if (thread && thread->process->pid == pid)
        return thread;
    remove_thread(threads, tid);
    struct jl_live_process *process = jl_live_process(threads, pid);
    if (!process) {
        process = jl_must_copy(&(struct jl_live_process){pid}, sizeof *process);
        JL_MUST(jl_map_put(&threads->processes, pid, (uintptr_t)process));
    }
    process->thread_count++;
    thread =
        jl_must_copy(&(struct jl_live_thread){process, tid, .timer_guard = -1}, sizeof *thread);
    JL_MUST(jl_map_put(&threads->by_tid, tid, (uintptr_t)thread));
    return thread;
}

static bool is_process_described(const struct jl_live_threads *threads, uint32_t pid)
{
    const struct jl_live_process *process = jl_live_process(threads, pid);
    return process && process->is_described;
}

static void describe_mapping(void *context, const struct jl_mapping_event *mapping)
{
    struct description *description = context;
    description->event.kind = JL_EVENT_MAPPING;
    description->event.mapping = *mapping;
    description->sink->deliver(description->sink->context, &description->event);
}

static struct jl_event existing(const struct jl_live_threads *threads, uint32_t pid, uint32_t tid)
{
    return (struct jl_event){.pid = pid, .tid = tid, .time = threads->time, .is_existing = true};
}

static void describe_thread(struct jl_live_threads *threads, const struct jl_event_sink *sink,
                            uint32_t pid, uint32_t tid)
{
    char name[64];
    struct jl_live_thread *thread = jl_live_threads_add(threads, pid, tid);
    if (thread->is_described)
        return;
    thread->is_described = thread->process->is_described = true;
    if (!jl_thread_file_read(pid, tid, "comm", name, sizeof name))
        return;
    struct jl_event event = existing(threads, pid, tid);
    event.kind = JL_EVENT_NAME;
    event.name.text = name;
    sink->deliver(sink->context, &event);
}

void jl_live_threads_describe(struct jl_live_threads *threads, const struct jl_event_sink *sink,
                              uint32_t pid)
{
    bool needs_mappings = !is_process_described(threads, pid);
    struct jl_ids tids = {0};
    jl_list_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        describe_thread(threads, sink, pid, tids.items[i]);
    /* The first thread shows no mappings if it has ended before the others. */
    for (size_t i = 0; i < tids.count && needs_mappings; i++) {
        struct description description = {sink, existing(threads, pid, tids.items[i])};
        needs_mappings =
            !jl_visit_code_mappings(pid, tids.items[i], describe_mapping, &description);
    }
    JL_ARRAY_FREE(&tids);
}

static void introduce(struct jl_live_threads *threads, const struct jl_event_sink *sink,
                      uint32_t pid, uint32_t tid)
{
    if (!pid || pid == JL_KERNEL_PID)
        return;
    if (!is_process_described(threads, pid))
        jl_live_threads_describe(threads, sink, pid);
    describe_thread(threads, sink, pid, tid);
}

/* For a fork or an exec, which tell the sink all that there is to know. */
static struct jl_live_thread *begin_thread(struct jl_live_threads *threads,
                                           const struct jl_event *event)
{
    struct jl_live_thread *thread = jl_live_threads_add(threads, event->pid, event->tid);
    thread->is_described = thread->process->is_described = true;
    thread->start_time = event->time;
    return thread;
}

static void follow_fork(struct jl_live_threads *threads, const struct jl_event_sink *sink,
                        const struct jl_event *event)
{
    introduce(threads, sink, event->fork.parent_pid, event->fork.parent_tid);
    remove_thread(threads, event->tid);
    struct jl_live_thread *thread = begin_thread(threads, event);
    thread->creator = event->fork.parent_tid;
    if (event->pid != event->fork.parent_pid)
        thread->process->parent = event->fork.parent_pid;
}

static bool is_other_thread_of(const struct jl_live_thread *thread, uint32_t pid)
{
    return thread->process->pid == pid && thread->tid != pid;
}

/* The caller takes the first thread's id. The kernel reports no exit for the id that it had. */
static void follow_exec(struct jl_live_threads *threads, const struct jl_event *event)
{
    struct jl_live_thread *thread = begin_thread(threads, event);
    close_probe(thread);
    if (thread->process->thread_count > 1)
        remove_threads(threads, is_other_thread_of, event->pid);
}

void jl_live_threads_deliver(struct jl_live_threads *threads, const struct jl_event_sink *sink,
                             struct jl_event *event)
{
    threads->time = event->time = JL_MAX(event->time, threads->time);
    if (event->kind == JL_EVENT_FORK)
        follow_fork(threads, sink, event);
    else if (event->kind == JL_EVENT_NAME && event->name.is_exec)
        follow_exec(threads, event);
    else if (event->kind == JL_EVENT_MAPPING ||
             (event->kind == JL_EVENT_SAMPLE && event->sample.registers.pc.address))
        introduce(threads, sink, event->pid, event->tid);
    sink->deliver(sink->context, event);
    if (event->kind == JL_EVENT_EXIT)
        remove_thread(threads, event->tid);
}

void jl_live_threads_survey(struct jl_live_threads *threads, const struct jl_event_sink *sink,
                            const struct jl_target *target, uint64_t time)
{
    struct jl_ids pids = {0};
    jl_list_target_processes(target, &pids);
    threads->time = JL_MAX(time, threads->time);
    for (size_t i = 0; i < pids.count; i++)
        jl_live_threads_describe(threads, sink, pids.items[i]);
    JL_ARRAY_FREE(&pids);
}

static bool has_ended(const struct jl_live_thread *thread, uint32_t unused)
{
    (void)unused;
    return jl_thread_has_ended(thread->process->pid, thread->tid);
}

void jl_live_threads_note_loss(struct jl_live_threads *threads)
{
    remove_threads(threads, has_ended, 0);
    size_t at = 0;
    for (struct jl_live_thread *thread; (thread = jl_live_threads_next(threads, &at));)
        thread->is_described = thread->process->is_described = false;
}
