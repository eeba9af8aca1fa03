#include "target/tasks.h"

#include <stdio.h>

#include "support/clock.h"
#include "support/must.h"
#include "target/moved_text.h"

#define MAX_LOADING_TIME (5 * JL_SECOND)

static void set_name(char name[JL_TASK_NAME_SIZE], const char *text)
{
    snprintf(name, JL_TASK_NAME_SIZE, "%s", text);
}

static uint32_t pid_of(const struct jl_address_space *space)
{
    return space->memory.pid;
}

struct jl_thread *jl_tasks_find_thread(const struct jl_tasks *tasks, uint32_t tid)
{
    return jl_map_get_pointer(&tasks->threads_by_tid, tid);
}

struct jl_address_space *jl_tasks_find_space(const struct jl_tasks *tasks, uint32_t pid)
{
    return jl_map_get_pointer(&tasks->spaces_by_pid, pid);
}

static void end_space(struct jl_tasks *tasks, struct jl_address_space *space, uint64_t time)
{
    if (space->end_time)
        return;
    space->end_time = JL_MAX(time, 1);
    tasks->has_ended_tasks = true;
}

static void end_thread(struct jl_tasks *tasks, struct jl_thread *thread, uint64_t time)
{
    if (thread->has_ended)
        return;
    thread->has_ended = tasks->has_ended_tasks = true;
    thread->end_time = time;
    thread->space->thread_count--;
}

static void drop_thread(const struct jl_tasks *tasks, struct jl_thread *thread)
{
    tasks->observer.drop_thread(tasks->observer.context, thread);
    free(thread);
}

/* Takes over an initialised space. */
static struct jl_address_space *add_space(struct jl_tasks *tasks,
                                          const struct jl_address_space *made, uint64_t start_time)
{
    struct jl_address_space *earlier = jl_tasks_find_space(tasks, pid_of(made));
    if (earlier)
        end_space(tasks, earlier, start_time);
    struct jl_address_space *space = jl_must_copy(made, sizeof *made);
    space->binaries = tasks->binaries;
    space->start_time = start_time;
    JL_PUSH(&tasks->spaces, space);
    JL_MUST(jl_map_put(&tasks->spaces_by_pid, pid_of(space), (uintptr_t)space));
    return space;
}

static struct jl_address_space *add_unknown_space(struct jl_tasks *tasks, uint32_t pid,
                                                  uint64_t start_time)
{
    struct jl_address_space made;
    jl_space_init(&made, tasks->binaries->options.host, pid, start_time);
    return add_space(tasks, &made, start_time);
}

struct jl_address_space *jl_tasks_space(struct jl_tasks *tasks, const struct jl_event *event)
{
    struct jl_address_space *space = jl_tasks_find_space(tasks, event->pid);
    return space ? space : add_unknown_space(tasks, event->pid, 0);
}

static struct jl_thread *add_thread(struct jl_tasks *tasks, struct jl_address_space *space,
                                    uint32_t tid, uint64_t time)
{
    struct jl_thread *earlier = jl_tasks_find_thread(tasks, tid);
    if (earlier) {
        end_thread(tasks, earlier, time);
        drop_thread(tasks, earlier);
    }
    struct jl_thread *thread = jl_must_alloc(1, sizeof *thread);
    *thread = (struct jl_thread){.space = space, .tid = tid, .start_time = time};
    set_name(thread->name, space->name);
    space->thread_count++;
    JL_MUST(jl_map_put(&tasks->threads_by_tid, tid, (uintptr_t)thread));
    return thread;
}

struct jl_thread *jl_tasks_thread(struct jl_tasks *tasks, const struct jl_event *event)
{
    struct jl_thread *thread = jl_tasks_find_thread(tasks, event->tid);
    if (thread && !thread->space->is_replaced && pid_of(thread->space) == event->pid)
        return thread;
    return add_thread(tasks, jl_tasks_space(tasks, event), event->tid, 0);
}

static struct jl_address_space *add_child_space(struct jl_tasks *tasks,
                                                const struct jl_event *event)
{
    const struct jl_address_space *parent = jl_tasks_find_space(tasks, event->fork.parent_pid);
    if (!parent)
        return add_unknown_space(tasks, event->pid, event->time);
    struct jl_address_space made;
    jl_space_init_forked(&made, parent, event->pid, event->time);
    return add_space(tasks, &made, event->time);
}

struct jl_thread *jl_tasks_fork(struct jl_tasks *tasks, const struct jl_event *event)
{
    char name[JL_TASK_NAME_SIZE] = "";
    const struct jl_thread *creator = jl_tasks_find_thread(tasks, event->fork.parent_tid);
    if (creator)
        set_name(name, creator->kernel_name[0] ? creator->kernel_name : creator->name);
    if (event->pid != event->fork.parent_pid)
        set_name(add_child_space(tasks, event)->name, name);
    struct jl_thread *thread =
        add_thread(tasks, jl_tasks_space(tasks, event), event->tid, event->time);
    if (creator)
        set_name(thread->name, name);
    return thread;
}

struct jl_thread *jl_tasks_exec(struct jl_tasks *tasks, const struct jl_event *event)
{
    struct jl_address_space *before = jl_tasks_find_space(tasks, event->pid), *space, made;
    if (before) {
        before->is_replaced = true;
        jl_space_init_after_exec(&made, before);
        /* From here on its files are the new program's. */
        jl_generated_finish(before->generated, true);
        space = add_space(tasks, &made, event->time);
    } else {
        space = add_unknown_space(tasks, event->pid, event->time);
    }
    struct jl_identity *identity = jl_space_identity(space);
    identity->start_time = identity->start_time ? identity->start_time : event->time;
    return add_thread(tasks, space, event->tid, event->time);
}

void jl_thread_rename(struct jl_thread *thread, const char *name)
{
    struct jl_address_space *space = thread->space;
    set_name(thread->name, name);
    if (thread->tid == pid_of(space) || !space->name[0])
        set_name(space->name, name);
}

void jl_thread_keep_kernel_name(struct jl_thread *thread, const char *name)
{
    set_name(thread->kernel_name, name);
}

void jl_tasks_exit(struct jl_tasks *tasks, const struct jl_event *event)
{
    struct jl_thread *thread = jl_tasks_find_thread(tasks, event->tid);
    if (!thread)
        return;
    end_thread(tasks, thread, event->time);
    /* A worker may end before the main thread was ever seen. */
    bool has_seen_main = event->tid == event->pid || jl_tasks_find_thread(tasks, event->pid);
    if (thread->space->thread_count == 0 && has_seen_main)
        end_space(tasks, thread->space, event->time);
}

static void set_copy(const struct jl_address_space *space, struct jl_pending_mapping *pending,
                     struct jl_binary *copy)
{
    pending->mapping.binary = copy;
    pending->copied_at = jl_host_now(space->host);
}

struct jl_binary *jl_space_map(struct jl_address_space *space, const struct jl_event *event)
{
    const struct jl_mapping_event *given = &event->mapping;
    struct jl_mapping mapping = {
        given->start, given->start + given->size, given->offset,
        jl_binaries_find(space->binaries, jl_space_identity(space), event)};
    bool is_unopened = space->host->is_live && mapping.binary && given->inode &&
                       mapping.binary->finding < JL_FILE_NOT_ELF;
    struct jl_binary *recovered =
        is_unopened ? jl_binaries_recover(space->binaries, jl_space_identity(space), event) : NULL;
    bool is_current = recovered && jl_is_from_listing(space, event);
    if (is_current)
        mapping.binary = recovered;
    /* By now it has the user and the root that it will write its files with, and is still there. */
    if (!mapping.binary && !space->has_anonymous_code)
        jl_identity_refresh(jl_space_identity(space), space->host);
    space->has_anonymous_code |= !mapping.binary;
    if (jl_map_keeping_text(space, mapping, event))
        space->generation = ++space->host->last_serial;
    if (is_unopened && !is_current && mapping.start < mapping.end) {
        struct jl_pending_mapping pending = {mapping, .mapped_at = event->time};
        if (recovered)
            set_copy(space, &pending, recovered);
        JL_PUSH(&space->mappings.pending, pending);
    }
    return mapping.binary;
}

/* A library's text is mapped before its data, so the first look can find it half loaded. */
static void retry_copy(struct jl_address_space *space, struct jl_pending_mapping *pending,
                       const struct jl_event *sample)
{
    const struct jl_mapping *mapping = &pending->mapping;
    struct jl_event event = {JL_EVENT_MAPPING, sample->pid, sample->tid, sample->time,
                             .mapping = {mapping->start, mapping->end - mapping->start,
                                         mapping->offset, mapping->binary->path,
                                         mapping->binary->inode, .is_executable = true}};
    struct jl_binary *copy = jl_binaries_recover(space->binaries, jl_space_identity(space), &event);
    if (copy)
        set_copy(space, pending, copy);
    uint64_t now = jl_now(), age = now - JL_MIN(now, pending->mapped_at);
    pending->next_try = age < MAX_LOADING_TIME ? now + age : UINT64_MAX;
}

void jl_space_confirm_mappings(struct jl_address_space *space, const struct jl_event *sample)
{
    for (size_t i = 0; i < space->mappings.pending.count; i++) {
        struct jl_pending_mapping *pending = &space->mappings.pending.items[i];
        if (!pending->copied_at && sample->time >= pending->next_try)
            retry_copy(space, pending, sample);
    }
    if (space->mappings.pending.count && jl_mappings_confirm(&space->mappings, sample->time))
        space->generation = ++space->host->last_serial;
}

static bool is_due(const struct jl_address_space *space, uint64_t time)
{
    return time == UINT64_MAX || (space->end_time && space->end_time < time);
}

static void retire_threads(struct jl_tasks *tasks, uint64_t time)
{
    struct jl_map kept = {0};
    for (size_t i = 0; i < tasks->threads_by_tid.capacity; i++) {
        struct jl_thread *thread =
            (struct jl_thread *)(uintptr_t)tasks->threads_by_tid.slots[i].value;
        if (!thread)
            continue;
        bool is_main = thread->tid == pid_of(thread->space);
        if (is_due(thread->space, time) ||
            (thread->has_ended && thread->end_time < time && !is_main)) {
            drop_thread(tasks, thread);
            continue;
        }
        JL_MUST(jl_map_put(&kept, thread->tid, (uintptr_t)thread));
        tasks->has_ended_tasks |= thread->has_ended && !is_main;
    }
    jl_map_deinit(&tasks->threads_by_tid);
    tasks->threads_by_tid = kept;
}

static void drop_space(struct jl_tasks *tasks, struct jl_address_space *space)
{
    jl_generated_finish(space->generated, !space->end_time);
    tasks->observer.drop_space(tasks->observer.context, space);
    if (jl_tasks_find_space(tasks, pid_of(space)) == space)
        jl_map_remove(&tasks->spaces_by_pid, pid_of(space));
    jl_space_deinit(space);
    free(space);
}

void jl_tasks_retire(struct jl_tasks *tasks, uint64_t time)
{
    if (!tasks->has_ended_tasks && time != UINT64_MAX)
        return;
    tasks->has_ended_tasks = false;
    retire_threads(tasks, time);
    size_t kept = 0;
    for (size_t i = 0; i < tasks->spaces.count; i++) {
        struct jl_address_space *space = tasks->spaces.items[i];
        if (is_due(space, time)) {
            drop_space(tasks, space);
            continue;
        }
        tasks->spaces.items[kept++] = space;
        tasks->has_ended_tasks |= space->end_time != 0;
    }
    tasks->spaces.count = kept;
}

void jl_tasks_deinit(struct jl_tasks *tasks)
{
    jl_tasks_retire(tasks, UINT64_MAX);
    JL_ARRAY_FREE(&tasks->spaces);
    jl_map_deinit(&tasks->spaces_by_pid);
    jl_map_deinit(&tasks->threads_by_tid);
}
