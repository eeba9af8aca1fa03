#include "live/dump.h"

#include "base/text.h"
#include "profile/calls.h"
#include "support/must.h"
#include "views/guest.h"

enum {
    MAX_COMMAND_BYTES = 4096
};

static char *read_command(uint32_t pid)
{
    size_t size = 0;
    char *words = jl_read_proc_file(pid, "cmdline", &size), text[MAX_COMMAND_BYTES];
    while (size && !words[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        if (!words[i])
            words[i] = ' ';
    jl_text_clean_copy(text, sizeof text, words ? words : "", size);
    free(words);
    return jl_must_strdup(text);
}

static void add_process(struct jl_dump *dump, struct jl_dumped_thread *first)
{
    uint32_t pid = first->status->pid;
    JL_PUSH(&dump->processes, (struct jl_dumped_process){pid, read_command(pid), first});
}

/* Later rows and samples replace earlier ones. */
static void take_names_and_stacks(const struct jl_profile *profile, const struct jl_map *by_tid)
{
    for (size_t i = 1; i < profile->threads.count; i++) {
        struct jl_dumped_thread *thread = jl_map_get_pointer(by_tid, profile->threads.items[i].tid);
        if (thread)
            thread->name = jl_profile_text(profile, profile->threads.items[i].name);
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        struct jl_dumped_thread *thread =
            jl_map_get_pointer(by_tid, profile->threads.items[sample->thread].tid);
        thread->stack = sample->stack;
        thread->ending = sample->ending;
    }
}

/* Any other futex has something else where a mutex has its owner. */
static bool is_locking_mutex(const struct jl_profile *profile, uint32_t stack)
{
    enum {
        MAX_DEPTH = 3 /* of that call, among the physical frames outside the kernel */
    };
    for (int depth = 0; stack && depth < MAX_DEPTH; stack = profile->stacks.items[stack].caller) {
        const struct jl_code *code = jl_stack_code(profile, stack);
        const char *name = jl_function_name(profile, code->function);
        if (jl_ends_with(name, "pthread_mutex_lock") ||
            jl_ends_with(name, "pthread_mutex_lock_full") ||
            jl_ends_with(name, "pthread_mutex_cond_lock"))
            return true;
        depth += code->tier != JL_TIER_KERNEL;
    }
    return false;
}

static void find_deadlocks(struct jl_dump *dump, const struct jl_map *by_tid)
{
    struct jl_dumped_thread *threads = dump->threads.items;
    for (size_t i = 0; i < dump->threads.count; i++)
        if (is_locking_mutex(dump->profile, threads[i].stack))
            threads[i].blocker = jl_map_get_pointer(by_tid, threads[i].status->mutex_owner);
    for (size_t i = 0; i < dump->threads.count; i++) {
        const struct jl_dumped_thread *at = threads[i].blocker;
        for (size_t steps = 0; at && at != &threads[i] && steps < dump->threads.count; steps++)
            at = at->blocker;
        threads[i].is_deadlocked = at == &threads[i];
    }
}

static void classify_waits(struct jl_dump *dump)
{
    struct jl_wait_classifier *classifier = jl_wait_classifier_create(dump->profile);
    for (size_t i = 0; i < dump->threads.count; i++) {
        struct jl_dumped_thread *thread = &dump->threads.items[i];
        thread->is_waiting = !strchr("RZ", thread->status->state);
        if (thread->is_waiting)
            thread->wait = jl_classify_wait(classifier, thread->stack);
    }
    jl_wait_classifier_destroy(classifier);
}

void jl_dump_init(struct jl_dump *dump, struct jl_profile *profile,
                  const struct jl_thread_statuses *statuses, bool is_guest_only)
{
    *dump = (struct jl_dump){profile};
    for (size_t i = 0; i < statuses->count; i++)
        if (statuses->items[i].state != 'X')
            JL_PUSH(&dump->threads,
                    (struct jl_dumped_thread){&statuses->items[i], "", 0, JL_END_NO_STACK});
    struct jl_map by_tid = {0};
    for (size_t i = 0; i < dump->threads.count; i++) {
        struct jl_dumped_thread *thread = &dump->threads.items[i];
        JL_MUST(jl_map_put(&by_tid, thread->status->tid, (uintptr_t)thread));
        if (!i || thread[-1].status->pid != thread->status->pid)
            add_process(dump, thread);
        dump->processes.items[dump->processes.count - 1].thread_count++;
    }
    take_names_and_stacks(profile, &by_tid);
    find_deadlocks(dump, &by_tid);
    classify_waits(dump);
    if (is_guest_only) {
        jl_keep_guest_frames(profile);
        take_names_and_stacks(profile, &by_tid);
    }
    jl_map_deinit(&by_tid);
}

void jl_dump_deinit(struct jl_dump *dump)
{
    for (size_t i = 0; i < dump->processes.count; i++)
        free(dump->processes.items[i].command);
    JL_ARRAY_FREE(&dump->processes);
    JL_ARRAY_FREE(&dump->threads);
}

const char *jl_thread_state_name(const struct jl_dumped_thread *thread)
{
    switch (thread->status->state) {
    case 'R':
        return "running";
    case 'D':
        return "uninterruptible";
    case 'T':
        return "stopped";
    case 't':
        return "traced";
    case 'Z':
        return "ended";
    default:
        return "waiting";
    }
}
