#include "symbolize/task_rows.h"

#include <stdio.h>

#include "support/must.h"

struct process_rows {
    uint32_t row, ended_threads_row, first_sampled_thread_row;
    bool has_samples; /* in its present row */
};

/* In the map of threads, beside the row. */
#define HAS_SAMPLES (UINT64_C(1) << 32)

static struct jl_profile_thread *thread_at(const struct jl_task_rows *rows, uint64_t row)
{
    return &rows->period->profile->threads.items[(uint32_t)row];
}

static struct jl_profile_process *process_at(const struct jl_task_rows *rows, uint32_t row)
{
    return &rows->period->profile->processes.items[row];
}

/* A profile's end of 0 means "never". */
static uint64_t end_at(const struct jl_task_rows *rows, uint64_t time)
{
    return JL_MAX(jl_period_time(rows->period, time), 1);
}

static void end_thread_row(const struct jl_task_rows *rows, uint64_t row, uint64_t end)
{
    thread_at(rows, row)->end = end;
    thread_at(rows, row)->is_saved = false;
}

static void end_process_row(const struct jl_task_rows *rows, uint32_t row, uint64_t end)
{
    process_at(rows, row)->end = end;
    process_at(rows, row)->is_saved = false;
}

static void set_origin(const struct jl_task_rows *rows, struct jl_profile_process *process,
                       const struct jl_address_space *space)
{
    struct jl_profile *profile = rows->period->profile;
    process->host = jl_profile_string(profile, space->host->name);
    process->container = jl_profile_string(profile, jl_space_identity(space)->container.text);
    process->is_saved = false;
}

static uint32_t add_process_row(const struct jl_task_rows *rows,
                                const struct jl_address_space *space, uint64_t start)
{
    struct jl_profile *profile = rows->period->profile;
    struct jl_profile_process row = {.pid = jl_space_identity(space)->pid,
                                     .name = jl_profile_string(profile, space->name),
                                     .start = jl_period_time(rows->period, start)};
    set_origin(rows, &row, space);
    return jl_profile_add_process(profile, row);
}

static struct process_rows *add_process(struct jl_task_rows *rows,
                                        const struct jl_address_space *space, uint32_t row)
{
    struct process_rows *process = jl_must_copy(&(struct process_rows){row}, sizeof *process);
    JL_MUST(row && jl_map_put(&rows->processes, (uintptr_t)space, (uintptr_t)process));
    return process;
}

static struct process_rows *find_process(const struct jl_task_rows *rows,
                                         const struct jl_address_space *space)
{
    return jl_map_get_pointer(&rows->processes, (uintptr_t)space);
}

static struct process_rows *process_of(struct jl_task_rows *rows,
                                       const struct jl_address_space *space)
{
    struct process_rows *process = find_process(rows, space);
    return process ? process
                   : add_process(rows, space, add_process_row(rows, space, space->start_time));
}

static uint32_t name_of(const struct jl_task_rows *rows, const struct jl_thread *thread)
{
    char number[32];
    snprintf(number, sizeof number, "thread %u", thread->tid);
    return jl_profile_string(rows->period->profile, thread->name[0] ? thread->name
                                                    : thread->tid   ? number
                                                                    : "idle");
}

/* The earlier row, if there is one, ends where this one starts. */
static uint32_t start_thread_row(struct jl_task_rows *rows, const struct jl_thread *thread,
                                 uint64_t earlier, uint64_t start)
{
    uint32_t process = process_of(rows, thread->space)->row;
    start = JL_MAX(start, process_at(rows, process)->start);
    if (earlier)
        end_thread_row(rows, earlier, JL_MAX(start, 1));
    struct jl_profile_thread added = {process, thread->tid, name_of(rows, thread), start};
    uint32_t row = jl_profile_add_thread(rows->period->profile, added);
    JL_MUST(row && jl_map_put(&rows->threads, (uintptr_t)thread, row));
    return row;
}

static uint64_t entry_of(struct jl_task_rows *rows, const struct jl_thread *thread,
                         const struct process_rows *process)
{
    uint64_t entry = jl_map_get(&rows->threads, (uintptr_t)thread);
    if (entry && thread_at(rows, entry)->process == process->row)
        return entry;
    return start_thread_row(rows, thread, entry,
                            entry ? thread_at(rows, entry)->start
                                  : jl_period_time(rows->period, thread->start_time));
}

uint32_t jl_thread_row(struct jl_task_rows *rows, const struct jl_thread *thread)
{
    return (uint32_t)entry_of(rows, thread, process_of(rows, thread->space));
}

uint32_t jl_sampled_thread_row(struct jl_task_rows *rows, const struct jl_thread *thread)
{
    struct process_rows *process = process_of(rows, thread->space);
    uint64_t entry = entry_of(rows, thread, process);
    if (!(entry & HAS_SAMPLES))
        JL_MUST(jl_map_put(&rows->threads, (uintptr_t)thread, entry | HAS_SAMPLES));
    if (!process->first_sampled_thread_row)
        process->first_sampled_thread_row = (uint32_t)entry;
    process->has_samples = true;
    return (uint32_t)entry;
}

uint32_t jl_ended_threads_row(struct jl_task_rows *rows, const struct jl_address_space *space)
{
    struct jl_profile *profile = rows->period->profile;
    struct process_rows *process = process_of(rows, space);
    if (!process->ended_threads_row)
        process->ended_threads_row = jl_profile_add_thread(
            profile,
            (struct jl_profile_thread){process->row, 0, jl_profile_string(profile, "[ended]")});
    process->has_samples = true;
    return process->ended_threads_row;
}

uint32_t jl_first_sampled_thread_row(const struct jl_task_rows *rows,
                                     const struct jl_address_space *space)
{
    const struct process_rows *process = find_process(rows, space);
    return process ? process->first_sampled_thread_row : 0;
}

bool jl_is_row_in_space(const struct jl_task_rows *rows, uint32_t thread_row,
                        const struct jl_address_space *space)
{
    const struct process_rows *process = find_process(rows, space);
    return process && thread_at(rows, thread_row)->process == process->row;
}

static void rename_process(struct jl_task_rows *rows, const struct jl_address_space *space,
                           uint64_t time)
{
    struct process_rows *process = find_process(rows, space);
    uint32_t name = process ? jl_profile_string(rows->period->profile, space->name) : 0;
    if (!process || process_at(rows, process->row)->name == name)
        return;
    if (process->has_samples && process_at(rows, process->row)->name) {
        end_process_row(rows, process->row, end_at(rows, time));
        *process = (struct process_rows){add_process_row(rows, space, time), 0,
                                         process->first_sampled_thread_row};
        return;
    }
    process_at(rows, process->row)->name = name;
    process_at(rows, process->row)->is_saved = false;
}

void jl_task_rows_rename(struct jl_task_rows *rows, const struct jl_thread *thread, bool had_name,
                         uint64_t time)
{
    rename_process(rows, thread->space, time);
    uint64_t entry = jl_map_get(&rows->threads, (uintptr_t)thread);
    uint32_t name = entry ? name_of(rows, thread) : 0;
    if (!entry || thread_at(rows, entry)->name == name)
        return;
    if ((entry & HAS_SAMPLES) && had_name) {
        start_thread_row(rows, thread, entry, jl_period_time(rows->period, time));
        return;
    }
    thread_at(rows, entry)->name = name;
    thread_at(rows, entry)->is_saved = false;
}

static void forget_process(struct jl_task_rows *rows, const struct jl_address_space *space)
{
    free(find_process(rows, space));
    jl_map_remove(&rows->processes, (uintptr_t)space);
}

struct jl_passed_rows jl_task_rows_before_exec(struct jl_task_rows *rows,
                                               const struct jl_thread *caller)
{
    const struct process_rows *process = find_process(rows, caller->space);
    if (!process || process->has_samples || process->first_sampled_thread_row || caller->has_ended)
        return (struct jl_passed_rows){0};
    struct jl_passed_rows passed = {process->row,
                                    (uint32_t)jl_map_get(&rows->threads, (uintptr_t)caller)};
    forget_process(rows, caller->space);
    jl_map_remove(&rows->threads, (uintptr_t)caller);
    return passed;
}

void jl_task_rows_after_exec(struct jl_task_rows *rows, const struct jl_thread *thread,
                             struct jl_passed_rows passed)
{
    if (passed.process) {
        add_process(rows, thread->space, passed.process);
        set_origin(rows, process_at(rows, passed.process), thread->space);
    }
    if (passed.thread)
        JL_MUST(jl_map_put(&rows->threads, (uintptr_t)thread, passed.thread));
}

static void note_thread_end(const struct jl_task_rows *rows, const struct jl_thread *thread,
                            uint64_t entry)
{
    if (entry && thread->has_ended)
        end_thread_row(rows, entry, end_at(rows, thread->end_time));
}

static void note_space_end(const struct jl_task_rows *rows, const struct jl_address_space *space,
                           const struct process_rows *process)
{
    if (process && space->end_time)
        end_process_row(rows, process->row, end_at(rows, space->end_time));
}

void jl_task_rows_drop_thread(struct jl_task_rows *rows, const struct jl_thread *thread)
{
    note_thread_end(rows, thread, jl_map_get(&rows->threads, (uintptr_t)thread));
    jl_map_remove(&rows->threads, (uintptr_t)thread);
}

void jl_task_rows_drop_space(struct jl_task_rows *rows, const struct jl_address_space *space)
{
    note_space_end(rows, space, find_process(rows, space));
    forget_process(rows, space);
}

void jl_task_rows_clear(struct jl_task_rows *rows)
{
    for (size_t i = 0; i < rows->threads.capacity; i++) {
        struct jl_map_slot slot = rows->threads.slots[i];
        note_thread_end(rows, (const struct jl_thread *)(uintptr_t)slot.key, slot.value);
    }
    for (size_t i = 0; i < rows->processes.capacity; i++) {
        struct jl_map_slot slot = rows->processes.slots[i];
        struct process_rows *process = (struct process_rows *)(uintptr_t)slot.value;
        note_space_end(rows, (const struct jl_address_space *)(uintptr_t)slot.key, process);
        free(process);
    }
    jl_map_deinit(&rows->threads);
    jl_map_deinit(&rows->processes);
}
