#include "capture/process_tree.h"

#include <unistd.h>

#include "base/hash.h"
#include "support/must.h"

/* The children of each process, as a list that is linked by pid. */
struct family {
    struct jl_map first_child, next_sibling;
};

static struct family read_family(void)
{
    struct family family = {0};
    struct jl_ids all = {0};
    jl_list_processes(&all);
    for (size_t i = all.count; i-- > 0;) {
        uint32_t pid = all.items[i];
        struct jl_proc_stat stat;
        if (pid == (uint32_t)getpid() || !jl_read_process_stat(pid, &stat))
            continue;
        uint64_t sibling = jl_map_get(&family.first_child, stat.parent);
        JL_MUST(!sibling || jl_map_put(&family.next_sibling, pid, sibling));
        JL_MUST(jl_map_put(&family.first_child, stat.parent, pid));
    }
    JL_ARRAY_FREE(&all);
    return family;
}

static void add_once(struct jl_ids *pids, struct jl_map *listed, uint32_t pid)
{
    if (jl_map_get(listed, pid))
        return;
    JL_MUST(jl_map_put(listed, pid, true));
    JL_PUSH(pids, pid);
}

void jl_list_process_trees(const pid_t *roots, size_t root_count, struct jl_ids *pids)
{
    struct family family = read_family();
    struct jl_map listed = {0};
    size_t next = pids->count;
    for (size_t i = 0; i < root_count; i++)
        add_once(pids, &listed, (uint32_t)roots[i]);
    for (; next < pids->count; next++)
        for (uint64_t child = jl_map_get(&family.first_child, pids->items[next]); child;
             child = jl_map_get(&family.next_sibling, child))
            add_once(pids, &listed, (uint32_t)child);
    jl_map_deinit(&listed);
    jl_map_deinit(&family.first_child);
    jl_map_deinit(&family.next_sibling);
}

void jl_list_target_processes(const struct jl_target *target, struct jl_ids *pids)
{
    if (target->kind == JL_TARGET_PROCESS)
        jl_list_process_trees(target->pids, target->pid_count, pids);
    else if (target->kind == JL_TARGET_CGROUP)
        jl_list_cgroup_processes(target->cgroup, pids);
    else if (target->kind == JL_TARGET_MACHINE)
        jl_list_processes(pids);
}
