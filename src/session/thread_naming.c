#include "session/thread_naming.h"

#include "base/text.h"
#include "support/clock.h"

#define READ_PERIOD (100 * JL_MILLISECOND)

void jl_thread_naming_deinit(struct jl_thread_naming *naming)
{
    free(naming->candidate);
}

/* The first thread's name is its process's. */
void jl_thread_naming_read(struct jl_thread_naming *naming, const struct jl_thread *thread,
                           struct jl_runtime_set *runtimes, struct jl_runtime_thread object,
                           uint64_t time)
{
    if (!object.object || naming->candidate || time < naming->read_time + READ_PERIOD ||
        thread->tid == jl_space_identity(thread->space)->pid)
        return;
    naming->candidate = jl_runtime_set_name_thread(runtimes, object);
    naming->read_time = jl_host_now(thread->space->host);
}

void jl_thread_naming_confirm(struct jl_thread_naming *naming, struct jl_thread *thread,
                              struct jl_task_rows *rows, uint64_t time)
{
    if (!naming->candidate || time < naming->read_time)
        return;
    /* A program that gives the kernel another name for a thread means it for tools such as this. */
    bool is_replaceable = naming->has_name || strcmp(thread->name, thread->space->name) == 0 ||
                          jl_starts_with(naming->candidate, thread->name);
    if (naming->candidate[0] && is_replaceable) {
        jl_thread_rename(thread, naming->candidate);
        jl_task_rows_rename(rows, thread, naming->has_name, time);
        naming->has_name = true;
    }
    free(naming->candidate);
    naming->candidate = NULL;
}

bool jl_thread_naming_yield(struct jl_thread_naming *naming, const struct jl_thread *thread,
                            const char *kernel_name)
{
    naming->has_name &= jl_starts_with(thread->name, kernel_name);
    return !naming->has_name;
}
