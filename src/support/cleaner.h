/*
 * Cleaning up after a death that gave no warning, such as SIGKILL or a crash. Whoever makes
 * something that must not stay sets a task, and cancels it after cleaning up in the usual way. A
 * companion process runs the tasks that are left when this one has gone, the newest first.
 */
#ifndef JL_SUPPORT_CLEANER_H
#define JL_SUPPORT_CLEANER_H

#include <stddef.h>

/* It runs in another process, in "/", and has only its data: no pointer in that is valid. */
typedef void jl_cleanup_task(const void *data);

/* Until this is called, and if it fails, tasks are not kept. */
void jl_cleaner_start(void);
/* Runs the tasks that are left, and waits for that. */
void jl_cleaner_stop(void);

/* The owner is any address, and has one task at most. Setting the same task again is cheap. */
void jl_cleanup_set(const void *owner, jl_cleanup_task *task, const void *data, size_t size);
/* The task's data is the path, made absolute. */
void jl_cleanup_set_path(const void *owner, jl_cleanup_task *task, const char *path);
void jl_cleanup_cancel(const void *owner);

#endif
