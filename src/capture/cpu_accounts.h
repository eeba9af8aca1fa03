/*
 * The CPU time that the kernel has accounted to the target's processes since the recording began.
 * A process that ends between two readings is found in its parent's account, once it is waited for.
 */
#ifndef JL_CAPTURE_CPU_ACCOUNTS_H
#define JL_CAPTURE_CPU_ACCOUNTS_H

#include "base/hash.h"
#include "capture/request.h"

struct jl_cpu_account {
    uint32_t pid;
    uint64_t own, reaped; /* as last read: by its threads, and by the children it has waited for */
    uint64_t used;        /* how much the two have grown; for the caller to clear */
    /* Roughly the part of the two that was spent in the kernel: before the recording, and in it. */
    uint64_t earlier_system_time, system_time;
};

/* Empty when zeroed, but for the target. */
struct jl_cpu_accounts {
    const struct jl_target *target;
    struct jl_map by_pid;
    uint64_t counted_already; /* what processes that are gone had used, and will bring a parent */
    uint64_t cgroup_usage;    /* as last read, or 0 */
};

/* The processes that are running count from now, however late their first event is delivered. */
void jl_cpu_accounts_init(struct jl_cpu_accounts *accounts, const struct jl_target *target);
void jl_cpu_accounts_deinit(struct jl_cpu_accounts *accounts);

/* A process that was not born during the recording counts from now. */
void jl_cpu_accounts_open(struct jl_cpu_accounts *accounts, uint32_t pid, bool is_newborn);

/* Returns the time used since the last call. The accounts of processes that are gone are closed. */
uint64_t jl_cpu_accounts_read(struct jl_cpu_accounts *accounts);

#endif
