/* Parents and children among running processes. */
#ifndef JL_CAPTURE_PROCESS_TREE_H
#define JL_CAPTURE_PROCESS_TREE_H

#include <sys/types.h>

#include "capture/procfs.h"
#include "capture/request.h"

/*
 * Appends the roots and then all their descendants, each once and after its parent. This process
 * and its own children are left out unless they are roots.
 */
void jl_list_process_trees(const pid_t *roots, size_t root_count, struct jl_ids *pids);

/* Appends the processes that a target has now. A command is not yet running, and has none. */
void jl_list_target_processes(const struct jl_target *target, struct jl_ids *pids);

#endif
