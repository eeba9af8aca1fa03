/* Lists of processes, threads, CPUs and mappings. A process may end while it is being listed. */
#ifndef JL_CAPTURE_PROCFS_H
#define JL_CAPTURE_PROCFS_H

#include "base/array.h"
#include "capture/event.h"
#include "support/proc_files.h"

struct jl_ids {
    uint32_t *items;
    size_t count, capacity;
};

/* These append. */
void jl_list_processes(struct jl_ids *pids);
void jl_list_cgroup_processes(const char *directory, struct jl_ids *pids); /* nested ones too */
void jl_list_threads(uint32_t pid, struct jl_ids *tids);
void jl_list_online_cpus(struct jl_ids *cpus);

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
