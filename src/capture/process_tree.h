/* Parents and children among running processes. */
#ifndef JL_CAPTURE_PROCESS_TREE_H
#define JL_CAPTURE_PROCESS_TREE_H

#include <sys/types.h>

#include "capture/procfs.h"

struct jl_process_stat {
    uint32_t parent;
    uint64_t reaped_cpu_time; /* of the children that it has waited for, in steps of a clock tick */
    uint64_t system_time;     /* its own and those children's */
};

bool jl_read_process_stat(uint32_t pid, struct jl_process_stat *stat);

/*
 * Appends the roots and then all their descendants, each once and after its parent. This process
 * and its own children are left out unless they are roots.
 */
void jl_list_process_trees(const pid_t *roots, size_t root_count, struct jl_ids *pids);

#endif
