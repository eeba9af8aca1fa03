/* What /proc and /sys say about running processes. Any of them may end while it is being read. */
#ifndef JL_CAPTURE_PROCFS_H
#define JL_CAPTURE_PROCFS_H

#include "base/array.h"
#include "capture/event.h"

struct jl_ids {
    uint32_t *items;
    size_t count, capacity;
};

/* These append. */
void jl_list_processes(struct jl_ids *pids);
void jl_list_cgroup_processes(const char *directory, struct jl_ids *pids); /* nested ones too */
void jl_list_threads(uint32_t pid, struct jl_ids *tids);
void jl_list_online_cpus(struct jl_ids *cpus);

/* Reads the start of a file as text, without its last newline. */
bool jl_read_text(const char *path, char *text, size_t capacity);
/* A file that holds one number, such as a sysctl. */
long jl_read_number(const char *path, long otherwise);

/* A file of /proc/PID/task/TID. */
int jl_thread_file_open(uint32_t pid, uint32_t tid, const char *name);
bool jl_thread_file_read(uint32_t pid, uint32_t tid, const char *name, char *text, size_t capacity);
/* Reads an open one afresh. */
bool jl_reread_text(int descriptor, char *text, size_t capacity);

/* A number in a thread's status file, such as "Tgid". 0 if there is none. */
uint32_t jl_thread_status_number(uint32_t tid, const char *field);

/* Whether the kernel would let us trace a process, as far as can be told without doing so. */
bool jl_may_trace(uint32_t pid);

struct jl_listed_mapping {
    struct jl_mapping_event mapping;
    bool is_writable;
};

/* Visits all mappings in address order. False if the thread shows none. */
bool jl_visit_mappings(uint32_t pid, uint32_t tid,
                       void (*visit)(void *context, const struct jl_listed_mapping *listed),
                       void *context);

/* Visits executable mappings in address order, spelt as the kernel's perf records spell them. */
bool jl_visit_code_mappings(uint32_t pid, uint32_t tid,
                            void (*visit)(void *context, const struct jl_mapping_event *mapping),
                            void *context);

#endif
