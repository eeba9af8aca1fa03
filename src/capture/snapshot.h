/*
 * One stack of every thread of some processes. A thread that is off its CPU is read as it lies.
 * Only those that run are stopped, by a stopper, which hides that and outlives our death.
 */
#ifndef JL_CAPTURE_SNAPSHOT_H
#define JL_CAPTURE_SNAPSHOT_H

#include "capture/request.h"
#include "capture/source.h"
#include "capture/thread_probe.h"

/* A thread as it was at its last sample. */
struct jl_thread_status {
    uint32_t pid, tid;
    char state; /* as in jl_proc_stat */
    struct jl_thread_times times;
    char kernel_wait[64]; /* the kernel function in which it sleeps, or "" */
    uint64_t futex;       /* the address that it waits on, or 0 */
    uint32_t mutex_owner; /* the thread that holds it, if that futex is a mutex of glibc's; or 0 */
};

struct jl_thread_statuses {
    struct jl_thread_status *items;
    size_t count, capacity;
};

/*
 * One pump delivers all, and appends to the statuses, process by process. A thread may get several
 * samples, of which the last counts, or none. Borrows both. Returns NULL on failure.
 */
struct jl_source *jl_snapshot_open(struct jl_target *target, struct jl_thread_statuses *statuses,
                                   struct jl_error *error);

#endif
