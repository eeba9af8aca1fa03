#include "pipeline/tasks.h"

#include <stdio.h>

#include "pipeline/advice.h"
#include "pipeline/caused_files.h"
#include "pipeline/feedback.h"
#include "pipeline/inference.h"
#include "pipeline/late_names.h"
#include "pipeline/moved_text.h"
#include "pipeline/runtime_frames.h"
#include "support/must.h"

static void set_name(char name[32], const char *text)
{
    snprintf(name, 32, "%s", text);
}

static uint32_t space_row(struct jl_pipeline *pipeline, struct jl_space *space)
{
    if (space->row)
        return space->row;
    space->has_samples = false;
    struct jl_profile_process row = {
        .pid = jl_process_identity(&space->process)->pid,
        .name = jl_profile_string(pipeline->profile, space->name),
        .start = jl_profile_time(pipeline, JL_MAX(space->start_time, space->rename_time))};
    return space->row = jl_profile_add_process(pipeline->profile, row);
}

static uint32_t thread_name(struct jl_pipeline *pipeline, const struct jl_thread *thread)
{
    char number[32];
    snprintf(number, sizeof number, "thread %u", thread->tid);
    return jl_profile_string(pipeline->profile, thread->name[0] ? thread->name
                                                : thread->tid   ? number
                                                                : "idle");
}

uint32_t jl_thread_row(struct jl_pipeline *pipeline, struct jl_thread *thread)
{
    if (thread->row)
        return thread->row;
    thread->has_samples = false;
    struct jl_profile_thread row = {
        .process = space_row(pipeline, thread->space),
        .tid = thread->tid,
        .name = thread_name(pipeline, thread),
        .start = jl_profile_time(pipeline, JL_MAX(thread->start_time, thread->rename_time))};
    return thread->row = jl_profile_add_thread(pipeline->profile, row);
}

/* A profile's end of 0 means "never". */
static uint64_t profile_end(const struct jl_pipeline *pipeline, uint64_t time)
{
    return JL_MAX(jl_profile_time(pipeline, time), 1);
}

static void end_space_row(struct jl_pipeline *pipeline, const struct jl_space *space, uint64_t time)
{
    if (!space->row)
        return;
    struct jl_profile_process *row = &pipeline->profile->processes.items[space->row];
    row->end = profile_end(pipeline, time);
    row->is_saved = false;
}

static void end_thread_row(struct jl_pipeline *pipeline, const struct jl_thread *thread,
                           uint64_t time)
{
    if (!thread->row)
        return;
    struct jl_profile_thread *row = &pipeline->profile->threads.items[thread->row];
    row->end = profile_end(pipeline, time);
    row->is_saved = false;
}

static void end_space(struct jl_pipeline *pipeline, struct jl_space *space, uint64_t time)
{
    if (space->end_time)
        return;
    space->end_time = JL_MAX(time, 1);
    pipeline->has_ended_tasks = true;
    end_space_row(pipeline, space, time);
}

static void end_thread(struct jl_pipeline *pipeline, struct jl_thread *thread, uint64_t time)
{
    if (thread->has_ended)
        return;
    thread->has_ended = pipeline->has_ended_tasks = true;
    thread->end_time = time;
    thread->space->thread_count--;
    end_thread_row(pipeline, thread, time);
}

static struct jl_space *add_space(struct jl_pipeline *pipeline, uint32_t pid, uint64_t start_time)
{
    struct jl_space *earlier = jl_map_get_pointer(&pipeline->spaces_by_pid, pid);
    if (earlier)
        end_space(pipeline, earlier, start_time);
    struct jl_space *space = jl_must_alloc(1, sizeof *space);
    space->start_time = start_time;
    space->generation = ++pipeline->host.last_serial;
    JL_PUSH(&pipeline->spaces, space);
    JL_MUST(jl_map_put(&pipeline->spaces_by_pid, pid, (uintptr_t)space));
    return space;
}

struct jl_space *jl_tasks_space(struct jl_pipeline *pipeline, const struct jl_event *event)
{
    struct jl_space *space = jl_map_get_pointer(&pipeline->spaces_by_pid, event->pid);
    if (space)
        return space;
    space = add_space(pipeline, event->pid, 0);
    jl_process_init(&space->process, &pipeline->host, event->pid, 0);
    return space;
}

static void free_thread(struct jl_thread *thread)
{
    free(thread->wait);
    free(thread);
}

static struct jl_thread *add_thread(struct jl_pipeline *pipeline, struct jl_space *space,
                                    uint32_t tid, uint64_t time)
{
    struct jl_thread *earlier = jl_map_get_pointer(&pipeline->threads_by_tid, tid);
    if (earlier) {
        end_thread(pipeline, earlier, time);
        free_thread(earlier);
    }
    struct jl_thread *thread = jl_must_alloc(1, sizeof *thread);
    *thread = (struct jl_thread){.space = space, .tid = tid, .start_time = time};
    set_name(thread->name, space->name);
    space->thread_count++;
    JL_MUST(jl_map_put(&pipeline->threads_by_tid, tid, (uintptr_t)thread));
    return thread;
}

struct jl_thread *jl_tasks_thread(struct jl_pipeline *pipeline, const struct jl_event *event)
{
    struct jl_thread *thread = jl_map_get_pointer(&pipeline->threads_by_tid, event->tid);
    if (thread && !thread->space->is_replaced && thread->space->process.memory.pid == event->pid)
        return thread;
    return add_thread(pipeline, jl_tasks_space(pipeline, event), event->tid, 0);
}

uint32_t jl_tasks_row_for_unsampled(struct jl_pipeline *pipeline, const struct jl_event *event)
{
    if (event->tid) {
        struct jl_thread *thread = jl_tasks_thread(pipeline, event);
        uint32_t row = jl_thread_row(pipeline, thread);
        thread->has_samples = thread->space->has_samples = true;
        return row;
    }
    struct jl_space *space = jl_tasks_space(pipeline, event);
    if (!space->ended_threads_row) {
        struct jl_profile_thread row = {.process = space_row(pipeline, space),
                                        .name = jl_profile_string(pipeline->profile, "[ended]")};
        space->ended_threads_row = jl_profile_add_thread(pipeline->profile, row);
    }
    return space->ended_threads_row;
}

void jl_tasks_fork(struct jl_pipeline *pipeline, const struct jl_event *event)
{
    if (event->is_existing) {
        jl_tasks_thread(pipeline, event);
        return;
    }
    char name[32] = "";
    const struct jl_thread *creator =
        jl_map_get_pointer(&pipeline->threads_by_tid, event->fork.parent_tid);
    if (creator)
        set_name(name, creator->name);
    if (event->pid != event->fork.parent_pid) {
        const struct jl_space *parent =
            jl_map_get_pointer(&pipeline->spaces_by_pid, event->fork.parent_pid);
        struct jl_space *child = add_space(pipeline, event->pid, event->time);
        set_name(child->name, name);
        if (parent) {
            jl_process_init_forked(&child->process, &parent->process, event->pid, event->time);
            child->runtimes = parent->runtimes;
            child->runtimes_we_caused = parent->runtimes_we_caused;
        } else {
            jl_process_init(&child->process, &pipeline->host, event->pid, event->time);
        }
    }
    struct jl_thread *thread =
        add_thread(pipeline, jl_tasks_space(pipeline, event), event->tid, event->time);
    if (creator)
        set_name(thread->name, name);
    jl_thread_row(pipeline, thread);
}

static struct jl_thread *follow_exec(struct jl_pipeline *pipeline, const struct jl_event *event)
{
    struct jl_thread *caller = jl_map_get_pointer(&pipeline->threads_by_tid, event->tid);
    struct jl_space *before = jl_map_get_pointer(&pipeline->spaces_by_pid, event->pid);
    /* Most forks are only the way to an exec, and should not show as processes of their own. */
    bool keeps_rows = before && before->sample_count == 0 && caller && caller->space == before &&
                      !caller->has_ended;
    uint32_t space_row_kept = keeps_rows ? before->row : 0,
             thread_row_kept = keeps_rows ? caller->row : 0;
    if (keeps_rows)
        before->row = caller->row = 0;

    struct jl_space *space = add_space(pipeline, event->pid, event->time);
    space->row = space_row_kept;
    if (before) {
        before->is_replaced = true;
        jl_process_init_after_exec(&space->process, &before->process);
        /* From here on its files are the new program's. */
        jl_generated_finish(before->process.generated, true);
    } else {
        jl_process_init(&space->process, &pipeline->host, event->pid, event->time);
    }
    struct jl_identity *identity = jl_process_identity(&space->process);
    identity->start_time = identity->start_time ? identity->start_time : event->time;
    jl_caused_files_note_exec(pipeline, space);

    struct jl_thread *thread = add_thread(pipeline, space, event->tid, event->time);
    thread->row = thread_row_kept;
    return thread;
}

/* Samples keep the name that their thread had, so its later ones need a row of their own. */
static void restart_thread_row(struct jl_pipeline *pipeline, struct jl_thread *thread,
                               uint64_t time)
{
    if (!thread->row || thread->has_ended)
        return;
    end_thread_row(pipeline, thread, time);
    thread->row = 0;
    thread->rename_time = time;
}

static void restart_space_rows(struct jl_pipeline *pipeline, struct jl_space *space, uint64_t time)
{
    for (size_t i = 0; i < pipeline->threads_by_tid.capacity; i++) {
        struct jl_thread *thread =
            (struct jl_thread *)(uintptr_t)pipeline->threads_by_tid.slots[i].value;
        if (thread && thread->space == space)
            restart_thread_row(pipeline, thread, time);
    }
    end_space_row(pipeline, space, time);
    space->row = space->ended_threads_row = 0;
    space->rename_time = time;
}

static bool is_renamed(const char name[32], const char *text)
{
    return name[0] && strncmp(name, text, 31) != 0;
}

void jl_tasks_name(struct jl_pipeline *pipeline, const struct jl_event *event)
{
    struct jl_profile *profile = pipeline->profile;
    bool is_exec = event->name.is_exec && !event->is_existing;
    struct jl_thread *thread =
        is_exec ? follow_exec(pipeline, event) : jl_tasks_thread(pipeline, event);
    struct jl_space *space = thread->space;
    if (thread->has_samples && is_renamed(thread->name, event->name.text))
        restart_thread_row(pipeline, thread, event->time);
    if (event->tid == event->pid && space->has_samples && is_renamed(space->name, event->name.text))
        restart_space_rows(pipeline, space, event->time);
    set_name(thread->name, event->name.text);
    if (event->tid == event->pid || !space->name[0])
        set_name(space->name, event->name.text);
    if (is_exec)
        jl_thread_row(pipeline, thread);
    if (thread->row) {
        profile->threads.items[thread->row].name = thread_name(pipeline, thread);
        profile->threads.items[thread->row].is_saved = false;
    }
    if (space->row) {
        profile->processes.items[space->row].name = jl_profile_string(profile, space->name);
        profile->processes.items[space->row].is_saved = false;
    }
}

void jl_tasks_exit(struct jl_pipeline *pipeline, const struct jl_event *event)
{
    struct jl_thread *thread = jl_map_get_pointer(&pipeline->threads_by_tid, event->tid);
    if (!thread)
        return;
    end_thread(pipeline, thread, event->time);
    /* A worker may end before the main thread was ever seen. */
    bool has_seen_main =
        event->tid == event->pid || jl_map_get(&pipeline->threads_by_tid, event->pid);
    if (thread->space->thread_count == 0 && has_seen_main)
        end_space(pipeline, thread->space, event->time);
}

void jl_tasks_map(struct jl_pipeline *pipeline, const struct jl_event *event)
{
    const struct jl_mapping_event *given = &event->mapping;
    struct jl_space *space = jl_tasks_space(pipeline, event);
    jl_caused_files_read_switches(pipeline, space);
    if (jl_is_jitdump_path(given->path)) {
        if (jl_generated_add_dump(space->process.generated, given->path, event->time,
                                  event->is_existing))
            jl_caused_files_claim(pipeline, space);
        return;
    }
    if (!given->is_executable)
        return;
    struct jl_mapping mapping = {
        given->start, given->start + given->size, given->offset,
        jl_binaries_find(&pipeline->binaries, jl_process_identity(&space->process), event)};
    if (mapping.binary)
        space->runtimes |= mapping.binary->runtimes;
    /* By now it has the user and the root that it will write its files with, and is still there. */
    if (!mapping.binary && !space->has_mapped_for_code)
        jl_identity_refresh(jl_process_identity(&space->process), &pipeline->host);
    space->has_mapped_for_code |= !mapping.binary;
    if (jl_map_keeping_text(&pipeline->binaries, &space->process, mapping, event))
        space->generation = ++pipeline->host.last_serial;
    jl_feed_back_mapping(pipeline, space, mapping.start);
}

static bool is_due(const struct jl_space *space, uint64_t time)
{
    return time == UINT64_MAX || (space->end_time && space->end_time < time);
}

static void retire_threads(struct jl_pipeline *pipeline, uint64_t time)
{
    struct jl_map kept = {0};
    for (size_t i = 0; i < pipeline->threads_by_tid.capacity; i++) {
        struct jl_thread *thread =
            (struct jl_thread *)(uintptr_t)pipeline->threads_by_tid.slots[i].value;
        if (!thread)
            continue;
        bool is_main = thread->tid == thread->space->process.memory.pid;
        if (is_due(thread->space, time) ||
            (thread->has_ended && thread->end_time < time && !is_main)) {
            free_thread(thread);
            continue;
        }
        JL_MUST(jl_map_put(&kept, thread->tid, (uintptr_t)thread));
        pipeline->has_ended_tasks |= thread->has_ended && !is_main;
    }
    jl_map_deinit(&pipeline->threads_by_tid);
    pipeline->threads_by_tid = kept;
}

static void retire_space(struct jl_pipeline *pipeline, struct jl_space *space)
{
    jl_generated_finish(space->process.generated, !space->end_time);
    jl_late_names_settle(pipeline, space, UINT64_MAX);
    jl_advise_on_names(pipeline, space);
    jl_caused_files_remove(pipeline, space);

    uint32_t pid = jl_process_identity(&space->process)->pid;
    if (jl_map_get_pointer(&pipeline->spaces_by_pid, pid) == space)
        jl_map_remove(&pipeline->spaces_by_pid, pid);
    jl_inference_destroy(space->inference);
    jl_runtime_frames_destroy(space->runtime_frames);
    jl_process_deinit(&space->process);
    jl_map_deinit(&space->unnamed_codes);
    free(space->unsettled.items);
    free(space->first_directory);
    free(space);
}

void jl_tasks_retire(struct jl_pipeline *pipeline, uint64_t time)
{
    if (!pipeline->has_ended_tasks && time != UINT64_MAX)
        return;
    pipeline->has_ended_tasks = false;
    retire_threads(pipeline, time);
    size_t kept = 0;
    for (size_t i = 0; i < pipeline->spaces.count; i++) {
        struct jl_space *space = pipeline->spaces.items[i];
        if (is_due(space, time)) {
            retire_space(pipeline, space);
            continue;
        }
        pipeline->spaces.items[kept++] = space;
        pipeline->has_ended_tasks |= space->end_time != 0;
    }
    pipeline->spaces.count = kept;
}

void jl_tasks_forget_rows(struct jl_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->threads_by_tid.capacity; i++) {
        struct jl_thread *thread =
            (struct jl_thread *)(uintptr_t)pipeline->threads_by_tid.slots[i].value;
        if (thread)
            thread->row = 0;
    }
    for (size_t i = 0; i < pipeline->spaces.count; i++) {
        struct jl_space *space = pipeline->spaces.items[i];
        space->row = space->generated_module = space->first_thread_row = 0;
        space->ended_threads_row = 0;
        space->sample_count = space->unnamed_count = 0;
        jl_map_deinit(&space->unnamed_codes);
        jl_runtime_frames_forget_rows(space->runtime_frames);
    }
}
