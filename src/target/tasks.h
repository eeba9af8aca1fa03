/* Follows processes and threads through fork, exec, mapping and exit. */
#ifndef JL_TARGET_TASKS_H
#define JL_TARGET_TASKS_H

#include "target/binaries.h"

struct jl_thread {
    struct jl_address_space *space;
    uint32_t tid;
    char name[JL_TASK_NAME_SIZE];
    char kernel_name[JL_TASK_NAME_SIZE]; /* where its runtime has given it another; else empty */
    uint64_t start_time, end_time;
    bool has_ended;
    void *user; /* as in an address space */
};

/* Each is called just before its subject is freed. A space's threads go before it does. */
struct jl_task_observer {
    void *context;
    void (*drop_thread)(void *context, struct jl_thread *thread);
    void (*drop_space)(void *context, struct jl_address_space *space);
};

/* Empty when zeroed, but for the first two. */
struct jl_tasks {
    struct jl_binaries *binaries;
    struct jl_task_observer observer;
    JL_ARRAY(struct jl_address_space *) spaces; /* with those that have ended, until retired */
    struct jl_map spaces_by_pid, threads_by_tid;
    bool has_ended_tasks; /* so retiring would find some, now or later */
};

void jl_tasks_deinit(struct jl_tasks *tasks);

/* The latest to have had that number, or NULL. */
struct jl_thread *jl_tasks_find_thread(const struct jl_tasks *tasks, uint32_t tid);
struct jl_address_space *jl_tasks_find_space(const struct jl_tasks *tasks, uint32_t pid);

/* The event's own. One that was never announced is added. */
struct jl_thread *jl_tasks_thread(struct jl_tasks *tasks, const struct jl_event *event);
struct jl_address_space *jl_tasks_space(struct jl_tasks *tasks, const struct jl_event *event);

/* Both return the new thread. After an exec it has yet to be named. */
struct jl_thread *jl_tasks_fork(struct jl_tasks *tasks, const struct jl_event *event);
struct jl_thread *jl_tasks_exec(struct jl_tasks *tasks, const struct jl_event *event);

void jl_thread_rename(struct jl_thread *thread, const char *name);
void jl_thread_keep_kernel_name(struct jl_thread *thread, const char *name);
void jl_tasks_exit(struct jl_tasks *tasks, const struct jl_event *event);

/* Adds an executable mapping, and returns its binary or NULL. */
struct jl_binary *jl_space_map(struct jl_address_space *space, const struct jl_event *event);
/* Call it before a sample is walked. */
void jl_space_confirm_mappings(struct jl_address_space *space, const struct jl_event *sample);

/* Frees the tasks that ended before a time; UINT64_MAX takes the living too. */
void jl_tasks_retire(struct jl_tasks *tasks, uint64_t time);

#endif
