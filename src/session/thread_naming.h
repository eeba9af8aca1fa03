/*
 * A thread's name in its runtime, which is read after the sample. By then the thread may have ended
 * and left its memory to another, so the name counts only once the thread is seen to outlive the
 * read.
 */
#ifndef JL_SESSION_THREAD_NAMING_H
#define JL_SESSION_THREAD_NAMING_H

#include "runtimes/runtime_set.h"
#include "symbolize/task_rows.h"

/* Empty when zeroed. */
struct jl_thread_naming {
    char *candidate;
    uint64_t read_time;
    bool may_be_misread;
    bool has_name; /* the thread's present one is from its runtime */
};

void jl_thread_naming_deinit(struct jl_thread_naming *naming);

/* Call it for each sample. It reads the name now and then. */
void jl_thread_naming_read(struct jl_thread_naming *naming, const struct jl_thread *thread,
                           struct jl_runtime_set *runtimes, struct jl_runtime_thread object,
                           uint64_t time);

/* Call it with a time at which the thread was alive. */
void jl_thread_naming_confirm(struct jl_thread_naming *naming, struct jl_thread *thread,
                              struct jl_task_rows *rows, uint64_t time);

/* Call it when the kernel has a new name. False if that is only short for the runtime's. */
bool jl_thread_naming_yield(struct jl_thread_naming *naming, struct jl_thread *thread,
                            const char *kernel_name);

#endif
