#include "capture/process_tree.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "support/clock.h"
#include "support/must.h"

/* Fields of a stat file, as proc(5) numbers them. */
enum {
    STATE_FIELD = 3,
    PARENT_FIELD = 4,
    SYSTEM_TIME_FIELD = 15,
    CHILDREN_USER_TIME_FIELD = 16,
    CHILDREN_SYSTEM_TIME_FIELD = 17
};

bool jl_read_process_stat(uint32_t pid, struct jl_process_stat *stat)
{
    char path[32], text[1024];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/stat", pid);
    char *at = jl_read_text(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!at || strlen(at) < strlen(") S "))
        return false;
    at += strlen(") S");
    uint64_t fields[CHILDREN_SYSTEM_TIME_FIELD + 1];
    for (int field = STATE_FIELD + 1; field <= CHILDREN_SYSTEM_TIME_FIELD; field++)
        fields[field] = strtoull(at, &at, 10);
    uint64_t tick = JL_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    *stat = (struct jl_process_stat){
        (uint32_t)fields[PARENT_FIELD],
        (fields[CHILDREN_USER_TIME_FIELD] + fields[CHILDREN_SYSTEM_TIME_FIELD]) * tick,
        (fields[SYSTEM_TIME_FIELD] + fields[CHILDREN_SYSTEM_TIME_FIELD]) * tick};
    return true;
}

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
        struct jl_process_stat stat;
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
