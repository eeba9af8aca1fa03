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
    naming->may_be_misread = object.may_misread;
    naming->read_time = jl_host_now(thread->space->host);
}

/* The kernel keeps 15 bytes: the first, or from JDK 26 the first and last around two dots. */
static bool is_short_for(const char *kernel_name, const char *name)
{
    enum {
        HEAD = 7,
        TAIL = 6
    };
    /* Java spells a character of four bytes in another way. */
    size_t length = strlen(name), plain = strcspn(name, "\xf0\xf1\xf2\xf3\xf4");
    if (plain < length)
        return strncmp(kernel_name, name, JL_MIN(plain, (size_t)HEAD)) == 0;
    return jl_starts_with(name, kernel_name) ||
           (length > HEAD + TAIL && strncmp(kernel_name, name, HEAD) == 0 &&
            jl_starts_with(kernel_name + HEAD, "..") &&
            strcmp(kernel_name + HEAD + 2, name + length - TAIL) == 0);
}

void jl_thread_naming_confirm(struct jl_thread_naming *naming, struct jl_thread *thread,
                              struct jl_task_rows *rows, uint64_t time)
{
    if (!naming->candidate || time < naming->read_time)
        return;
    /* A program that gives the kernel another name for a thread means it for tools such as this. */
    bool is_replaceable = strcmp(thread->name, thread->space->name) == 0 || naming->has_name
                              ? !naming->may_be_misread
                              : is_short_for(thread->name, naming->candidate);
    if (naming->candidate[0] && is_replaceable) {
        if (!naming->has_name)
            jl_thread_keep_kernel_name(thread, thread->name);
        jl_thread_rename(thread, naming->candidate);
        jl_task_rows_rename(rows, thread, naming->has_name, time);
        naming->has_name = true;
    }
    free(naming->candidate);
    naming->candidate = NULL;
}

bool jl_thread_naming_yield(struct jl_thread_naming *naming, struct jl_thread *thread,
                            const char *kernel_name)
{
    naming->has_name &= is_short_for(kernel_name, thread->name);
    jl_thread_keep_kernel_name(thread, naming->has_name ? kernel_name : "");
    return !naming->has_name;
}
