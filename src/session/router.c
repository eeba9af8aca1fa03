#include "session/router.h"

#include "capture/plan.h"
#include "session/advice.h"
#include "session/jit_file_cleanup.h"
#include "session/sleeper.h"
#include "session/thread_naming.h"
#include "session/unwind_ahead.h"
#include "support/clock.h"
#include "support/must.h"
#include "target/eviction.h"
#include "target/memory_claim.h"
#include "target/object_search.h"
#include "unwinder/unwinder.h"

/* Events come nearly, but not quite, in time order. */
#define HISTORY_KEPT (2 * JL_SECOND)

/* What hangs on a thread, once it is needed. */
struct thread_session {
    struct jl_sleeper *sleeper; /* or NULL */
    struct jl_thread_naming naming;
};

/* What hangs on an address space. */
struct process {
    struct jl_runtime_set *runtimes;
    struct jl_jit_file_cleanup cleanup;
    uint32_t followed;       /* the runtimes that the sampler has been told of */
    uint64_t restless_count; /* its live memory's, when callers were last retracted */
};

struct jl_router {
    struct jl_router_options options;
    struct jl_tasks tasks;
    struct jl_unwinder *unwinder;  /* NULL until the first sample, when the CPU is known */
    struct jl_unwind_ahead *ahead; /* NULL until the first preview */
    struct jl_symbolizer *symbolizer;
    struct jl_task_rows *task_rows; /* both the symbolizer's */
    struct jl_late_names *late_names;
};

static struct process *process_of(const struct jl_router *router, struct jl_address_space *space)
{
    if (!space->user) {
        struct process process = {jl_runtime_set_create(space)};
        process.cleanup = (struct jl_jit_file_cleanup){
            router->options.setup, router->options.attachment, space, process.runtimes};
        space->user = jl_must_copy(&process, sizeof process);
    }
    return space->user;
}

static struct thread_session *state_of(struct jl_thread *thread)
{
    if (!thread->user)
        thread->user = jl_must_alloc(1, sizeof(struct thread_session));
    return thread->user;
}

static void confirm_name(const struct jl_router *router, struct jl_thread *thread, uint64_t time)
{
    if (thread && thread->user)
        jl_thread_naming_confirm(&state_of(thread)->naming, thread, router->task_rows, time);
}

static void close_names(const struct jl_router *router, struct jl_address_space *space)
{
    jl_advise_on_names(space, jl_runtime_set_members(process_of(router, space)->runtimes),
                       jl_late_names_close(router->late_names, space));
}

static void drop_thread(void *context, struct jl_thread *thread)
{
    const struct jl_router *router = context;
    jl_task_rows_drop_thread(router->task_rows, thread);
    if (!thread->user)
        return;
    jl_sleeper_destroy(state_of(thread)->sleeper);
    jl_thread_naming_deinit(&state_of(thread)->naming);
    free(thread->user);
}

static void drop_space(void *context, struct jl_address_space *space)
{
    struct jl_router *router = context;
    struct process *process = process_of(router, space);
    struct jl_address_space *successor =
        space->is_replaced ? jl_tasks_find_space(&router->tasks, jl_space_identity(space)->pid)
                           : NULL;
    close_names(router, space);
    jl_jit_files_remove(&process->cleanup,
                        successor && successor != space &&
                            jl_runtime_set_members(process_of(router, successor)->runtimes));
    jl_task_rows_drop_space(router->task_rows, space);
    if (router->unwinder)
        jl_unwinder_drop_space(router->unwinder, space);
    jl_runtime_set_destroy(process->runtimes);
    free(process);
}

struct jl_router *jl_router_create(const struct jl_router_options *options)
{
    struct jl_router *router = jl_must_alloc(1, sizeof *router);
    router->options = *options;
    router->tasks = (struct jl_tasks){options->binaries, {router, drop_thread, drop_space}};
    router->symbolizer = jl_symbolizer_create(options->period, &router->tasks, options->reviser);
    router->task_rows = jl_symbolizer_task_rows(router->symbolizer);
    router->late_names = jl_symbolizer_late_names(router->symbolizer);
    return router;
}

void jl_router_destroy(struct jl_router *router)
{
    jl_tasks_deinit(&router->tasks);
    jl_symbolizer_destroy(router->symbolizer);
    jl_unwind_ahead_destroy(router->ahead);
    jl_unwinder_destroy(router->unwinder);
    free(router);
}

static bool is_code_lost(void *unwinder, const struct jl_address_space *space, uint64_t address)
{
    return jl_unwinder_is_code_lost(unwinder, space, address);
}

/* The unwinder's one way back to the sampler: what to copy next time, and how soon to deliver. */
static void feed_back(struct jl_source *source, const struct jl_host *host,
                      const struct jl_event *sample, uint64_t missing_address)
{
    source->code_version = host->last_serial;
    if (missing_address && source->operations->note_missing)
        source->operations->note_missing(source, sample, missing_address);
}

/* Tells the sampler what a process's samples must hold, now that it has shown these runtimes. */
static void follow_runtimes(struct jl_source *source, struct process *process, uint32_t pid,
                            uint32_t runtimes, bool has_new_plan)
{
    struct jl_plan plan;
    if (has_new_plan && source->operations->set_plan &&
        jl_runtime_set_plan(process->runtimes, &plan))
        source->operations->set_plan(source, pid, &plan);
    if (runtimes && source->operations->need_heap && jl_runtimes_need_heap(runtimes))
        source->operations->need_heap(source, pid);
    process->followed |= runtimes;
}

static struct jl_unwinder *unwinder_of(struct jl_router *router)
{
    if (!router->unwinder) /* one frame is kept for a mark */
        router->unwinder =
            jl_unwinder_create(router->options.source->facts.arch, JL_MAX_STACK_DEPTH - 1,
                               router->options.binaries->options.host);
    return router->unwinder;
}

void jl_router_preview(struct jl_router *router, const struct jl_event *const *samples,
                       size_t count)
{
    if (!router->ahead)
        router->ahead = jl_unwind_ahead_create(unwinder_of(router), router->options.workers);
    jl_unwind_ahead_begin(router->ahead);
    struct jl_address_space *space = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct jl_event *sample = samples[i];
        if (!space || jl_space_identity(space)->pid != sample->pid)
            space = jl_tasks_find_space(&router->tasks, sample->pid);
        if (!space || space->end_time || space->mappings.pending.count)
            continue;
        jl_claim_live_memory(space, sample->tid, sample->time);
        jl_unwind_ahead_add(router->ahead, sample, space, process_of(router, space)->runtimes);
    }
    jl_unwind_ahead_run(router->ahead, router->options.binaries->options.host);
}

static struct jl_unwound unwind(struct jl_router *router, struct jl_thread *thread,
                                const struct jl_event *event)
{
    struct jl_address_space *space = thread->space;
    struct process *process = process_of(router, space);
    struct jl_source *source = router->options.source;
    jl_space_confirm_mappings(space, event);
    jl_claim_live_memory(space, thread->tid, event->time);
    struct jl_space_view view = {space, event->time,
                                 .is_stopped = event->sample.memory.read != NULL};
    const struct jl_unwound *ready = jl_unwind_ahead_take(router->ahead, event, space);
    struct jl_unwound unwound =
        ready ? *ready : jl_unwind(unwinder_of(router), &view, process->runtimes, &event->sample);
    feed_back(source, space->host, event, unwound.missing_address);
    uint32_t found =
        jl_runtime_set_members(process->runtimes) & ~process->followed; /* in a library */
    follow_runtimes(source, process, event->pid, found, unwound.has_new_plan || found);
    /* The perf sampler cannot follow a fiber back to its host's stack. */
    if (unwound.trace.ending == JL_END_OTHER_STACK && source->operations->need_heap &&
        jl_space_runs_wasmtime(space))
        source->operations->need_heap(source, event->pid);
    confirm_name(router, thread, event->time);
    if (unwound.thread.object)
        jl_thread_naming_read(&state_of(thread)->naming, thread, unwound.runtimes, unwound.thread,
                              event->time);
    if (process->restless_count != space->memory.restless_count) {
        process->restless_count = space->memory.restless_count;
        jl_retract_callers(router->late_names, space, event->time,
                           (struct jl_lost_code){is_code_lost, router->unwinder});
    }
    return unwound;
}

static struct jl_sleeper *sleeper_of(struct jl_thread *thread)
{
    struct thread_session *state = state_of(thread);
    if (!state->sleeper)
        state->sleeper = jl_sleeper_create();
    return state->sleeper;
}

static void add_sample(struct jl_router *router, const struct jl_event *event)
{
    struct jl_thread *thread = jl_tasks_thread(&router->tasks, event);
    struct jl_unwound unwound = unwind(router, thread, event);
    if (event->sample.is_waiting) {
        jl_sleeper_set_trace(sleeper_of(thread), &unwound.trace);
        return;
    }
    struct jl_sample sample = {.time = jl_period_time(router->options.period, event->time),
                               .weight = event->sample.weight,
                               .count = 1 + event->sample.repeats,
                               .event = (uint16_t)(event->sample.event + 1)};
    jl_symbolize(router->symbolizer, thread, unwound.runtimes, event->time, &unwound.trace, sample);
}

static void add_marked(struct jl_period *period, struct jl_sample sample, const char *reason)
{
    uint32_t mark = jl_profile_mark(period->profile, jl_ending_name(JL_END_NOT_SAMPLED), reason);
    sample.stack = jl_profile_stack(period->profile, 0, mark);
    sample.ending = JL_END_NOT_SAMPLED;
    jl_period_add_sample(period, sample);
}

static void add_wait(struct jl_router *router, const struct jl_event *event)
{
    struct jl_thread *thread = jl_tasks_thread(&router->tasks, event);
    struct jl_sleeper *sleeper = sleeper_of(thread);
    confirm_name(router, thread, event->time);
    uint64_t interval = router->options.source->facts.interval;
    interval = interval ? interval : JL_MILLISECOND;
    uint32_t count = jl_sleeper_add_wait(sleeper, event->wait.duration, interval);
    uint64_t start = event->time - JL_MIN(event->time, event->wait.duration);
    struct jl_sample sample = {.time = jl_period_time(router->options.period, start),
                               .weight = count * interval,
                               .count = count,
                               .event = 1,
                               .flags = JL_SAMPLE_WAITING};
    if (count && event->kind == JL_EVENT_UNSEEN_WAIT) {
        sample.thread = jl_sampled_thread_row(router->task_rows, thread);
        add_marked(router->options.period, sample, JL_UNSEEN_WAIT_REASON);
    } else if (count) {
        jl_symbolize(router->symbolizer, thread, process_of(router, thread->space)->runtimes,
                     event->time, &sleeper->trace, sample);
    }
}

static void add_unsampled(struct jl_router *router, const struct jl_event *event)
{
    struct jl_period *period = router->options.period;
    struct jl_sample sample = {
        .time = jl_period_time(period, event->time),
        .weight = event->unsampled.count * router->options.source->facts.interval,
        .count = event->unsampled.count,
        .thread =
            event->tid
                ? jl_sampled_thread_row(router->task_rows, jl_tasks_thread(&router->tasks, event))
                : jl_ended_threads_row(router->task_rows, jl_tasks_space(&router->tasks, event)),
        .event = 1};
    add_marked(period, sample, event->unsampled.reason);
}

static void follow_mapping(struct jl_router *router, const struct jl_event *event)
{
    struct jl_source *source = router->options.source;
    struct jl_address_space *space = jl_tasks_space(&router->tasks, event);
    struct process *process = process_of(router, space);
    jl_jit_files_read_switches(&process->cleanup);
    if (jl_is_jitdump_path(event->mapping.path)) {
        if (jl_generated_add_dump(space->generated, event->mapping.path, event->time,
                                  event->is_existing))
            jl_jit_files_claim(&process->cleanup);
        return;
    }
    struct jl_binary *binary = event->mapping.is_executable ? jl_space_map(space, event) : NULL;
    if (event->mapping.is_executable)
        jl_object_search_note_mapping(space, event);
    if (!binary)
        return;
    bool has_new_plan = jl_runtime_set_follow_mapping(
        process->runtimes, binary, event->mapping.start, source->operations->set_plan != NULL);
    follow_runtimes(source, process, event->pid, binary->runtimes, has_new_plan);
}

static void follow_fork(struct jl_router *router, const struct jl_event *event)
{
    if (event->is_existing) {
        jl_tasks_thread(&router->tasks, event);
        return;
    }
    struct jl_address_space *parent = jl_tasks_find_space(&router->tasks, event->fork.parent_pid);
    const struct jl_thread *thread = jl_tasks_fork(&router->tasks, event);
    if (parent && parent != thread->space) {
        const struct process *from = process_of(router, parent);
        struct process *child = process_of(router, thread->space);
        jl_runtime_set_add(child->runtimes, jl_runtime_set_members(from->runtimes));
        child->followed = from->followed;
        child->cleanup.switched_on = from->cleanup.switched_on;
    }
    jl_thread_row(router->task_rows, thread);
}

static struct jl_thread *follow_exec(struct jl_router *router, const struct jl_event *event)
{
    const struct jl_thread *caller = jl_tasks_find_thread(&router->tasks, event->tid);
    struct jl_passed_rows passed = {0};
    if (caller && caller->space == jl_tasks_find_space(&router->tasks, event->pid))
        passed = jl_task_rows_before_exec(router->task_rows, caller);
    struct jl_thread *thread = jl_tasks_exec(&router->tasks, event);
    jl_task_rows_after_exec(router->task_rows, thread, passed);
    jl_jit_files_note_exec(&process_of(router, thread->space)->cleanup);
    return thread;
}

static void follow_name(struct jl_router *router, const struct jl_event *event)
{
    bool is_exec = event->name.is_exec && !event->is_existing;
    struct jl_thread *thread =
        is_exec ? follow_exec(router, event) : jl_tasks_thread(&router->tasks, event);
    if (thread->user && !is_exec &&
        !jl_thread_naming_yield(&state_of(thread)->naming, thread, event->name.text))
        return;
    bool had_name = thread->name[0];
    jl_thread_rename(thread, event->name.text);
    jl_task_rows_rename(router->task_rows, thread, had_name, event->time);
    if (is_exec)
        jl_thread_row(router->task_rows, thread);
}

void jl_router_deliver(struct jl_router *router, const struct jl_event *event)
{
    switch (event->kind) {
    case JL_EVENT_SAMPLE:
        add_sample(router, event);
        break;
    case JL_EVENT_WAIT:
    case JL_EVENT_UNSEEN_WAIT:
        add_wait(router, event);
        break;
    case JL_EVENT_UNSAMPLED:
        add_unsampled(router, event);
        break;
    case JL_EVENT_MAPPING:
        if (event->pid == JL_KERNEL_PID)
            jl_symbolizer_follow_kernel(router->symbolizer, event);
        else
            follow_mapping(router, event);
        break;
    case JL_EVENT_KERNEL_SYMBOL:
        jl_symbolizer_follow_kernel(router->symbolizer, event);
        break;
    case JL_EVENT_NAME:
        follow_name(router, event);
        break;
    case JL_EVENT_FORK:
        follow_fork(router, event);
        break;
    case JL_EVENT_EXIT:
        confirm_name(router, jl_tasks_find_thread(&router->tasks, event->tid), event->time);
        jl_tasks_exit(&router->tasks, event);
        break;
    case JL_EVENT_LOST:
        router->options.period->profile->facts.lost += event->lost.count;
        break;
    }
}

void jl_router_retire(struct jl_router *router, uint64_t time)
{
    jl_tasks_retire(&router->tasks, time);
}

bool jl_router_name_until(struct jl_router *router, uint64_t deadline)
{
    return jl_symbolizer_work_until(router->symbolizer, deadline);
}

void jl_router_catch_up(struct jl_router *router, uint64_t now)
{
    for (size_t i = 0; i < router->tasks.spaces.count; i++) {
        struct jl_address_space *space = router->tasks.spaces.items[i];
        uint64_t needed = jl_late_names_catch_up(router->late_names, space, now);
        jl_generated_prune(space->generated, needed - JL_MIN(needed, HISTORY_KEPT));
        jl_live_memory_trim(&space->memory);
        jl_binaries_mark_mapped(&space->mappings);
    }
    jl_symbolizer_flush(router->symbolizer);
    jl_binaries_release_files(router->options.binaries);
}

bool jl_router_awaits_names(const struct jl_router *router, uint64_t waited)
{
    return waited < JL_LONGEST_WAIT_FOR_NAMES && jl_late_names_are_awaited(router->late_names);
}

/* A wait is named some time after it was walked, and a sweep spares only what has been named. */
static void keep_sleepers_code(const struct jl_router *router, uint64_t now)
{
    size_t position = 0;
    for (struct jl_thread *thread;
         (thread = jl_map_next_pointer(&router->tasks.threads_by_tid, &position));) {
        const struct jl_sleeper *sleeper = thread->user ? state_of(thread)->sleeper : NULL;
        struct jl_space_view view = {thread->space, now};
        struct jl_frame_description ignored;
        for (size_t i = 0; sleeper && !thread->has_ended && i < sleeper->trace.count; i++)
            if (sleeper->trace.frames[i].kind == JL_FRAME_RUNTIME)
                jl_runtime_set_symbolize(process_of(router, thread->space)->runtimes, &view,
                                         &sleeper->trace.frames[i], &ignored);
    }
}

void jl_router_forget_code_rows(struct jl_router *router, uint64_t now)
{
    keep_sleepers_code(router, now);
    for (size_t i = 0; i < router->tasks.spaces.count; i++) {
        struct jl_address_space *space = router->tasks.spaces.items[i];
        struct process *process = process_of(router, space);
        if (space->generated->map || space->generated->dumps.count)
            jl_generated_update(space->generated);
        close_names(router, space);
        jl_jit_files_claim(&process->cleanup);
        jl_runtime_set_sweep(process->runtimes);
        jl_generated_evict(space->generated, &space->mappings, now - JL_MIN(now, JL_SECOND));
        jl_live_memory_evict(&space->memory);
        jl_binaries_mark_mapped(&space->mappings);
    }
    jl_symbolizer_forget_code_rows(router->symbolizer);
    if (router->unwinder)
        jl_unwinder_trim(router->unwinder);
    jl_binaries_sweep(router->options.binaries);
}

void jl_router_end_period(struct jl_router *router, uint64_t now)
{
    jl_router_forget_code_rows(router, now);
    jl_task_rows_clear(router->task_rows);
}
