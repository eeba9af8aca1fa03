#include "runtimes/leftovers.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "runtimes/own_file.h"
#include "runtimes/table.h"
#include "support/cleaner.h"
#include "support/clock.h"
#include "support/must.h"

bool jl_is_still_running(const struct jl_identity *process)
{
    uint64_t start = jl_live_start_time(process->pid);
    return start &&
           JL_MAX(start, process->start_time) - JL_MIN(start, process->start_time) < JL_SECOND;
}

void jl_leftovers_remove_dumps(const struct jl_jit_writer *writer, struct jl_host *host)
{
    const struct jl_runtime *runtime =
        jl_runtime_that_writes(writer->present & writer->caused, true);
    struct jl_jit_file dump;
    if (!runtime ||
        !jl_own_file_open(&dump, writer->identity, host,
                          jl_must_format("/tmp/jit-%u.dump", writer->identity->own_pid)))
        return;
    if (runtime->tidy_up)
        runtime->tidy_up(&dump, writer->identity);
    jl_jit_file_remove(&dump);
    jl_jit_file_close(&dump);
}

/* Another JIT in the process may be the map's writer: "START SIZE NAME" tells. */
static uint32_t suspects_for(const struct jl_jit_file *map, uint32_t present)
{
    char line[PATH_MAX] = "";
    if (pread(map->fd, line, sizeof line - 1, 0) <= 0)
        return present;
    *strchrnul(line, '\n') = '\0';
    const char *size = strchr(line, ' '), *name = size ? strchr(size + 1, ' ') : NULL;
    return name ? jl_runtime_of_raw_name(name + 1) : 0;
}

static void remove_map(const struct jl_jit_writer *writer, struct jl_host *host)
{
    struct jl_jit_file map;
    if (writer->has_stale_map ||
        !jl_own_file_open(&map, writer->identity, host,
                          jl_must_format("/tmp/perf-%u.map", writer->identity->own_pid)))
        return;
    if (jl_runtime_that_writes(suspects_for(&map, writer->present) & writer->caused, false))
        jl_jit_file_remove(&map);
    jl_jit_file_close(&map);
}

/* A jl_jit_writer without its pointers. */
struct task {
    uint64_t start_time, unix_time_offset, unix_time_slack;
    uint32_t pid, own_pid, user, present, caused;
    bool is_user_known, has_other_root, has_stale_map;
};

static void run_task(const void *data)
{
    const struct task *task = data;
    struct jl_host host = {.is_live = true,
                           .unix_time_offset = task->unix_time_offset,
                           .unix_time_slack = task->unix_time_slack};
    struct jl_identity identity = {.pid = task->pid,
                                   .own_pid = task->own_pid,
                                   .user = task->user,
                                   .is_user_known = task->is_user_known,
                                   .start_time = task->start_time};
    bool is_running = jl_is_still_running(&identity);
    if (is_running)
        jl_identity_refresh(&identity, &host);
    /* The same names would lead to a stranger's files if the pid or the root is another now. */
    if ((is_running || !jl_live_start_time(task->pid)) &&
        (identity.root || !task->has_other_root)) {
        struct jl_jit_writer writer = {&identity, task->present, task->caused, task->has_stale_map};
        remove_map(&writer, &host);
        jl_leftovers_remove_dumps(&writer, &host);
    }
    jl_root_release(identity.root);
    jl_host_deinit(&host);
}

void jl_leftovers_entrust(const void *owner, const struct jl_jit_writer *writer,
                          const struct jl_host *host)
{
    if (!(writer->present & writer->caused)) {
        jl_cleanup_cancel(owner);
        return;
    }
    const struct jl_identity *identity = writer->identity;
    struct task task = {.start_time = identity->start_time,
                        .unix_time_offset = host->unix_time_offset,
                        .unix_time_slack = host->unix_time_slack,
                        .pid = identity->pid,
                        .own_pid = identity->own_pid,
                        .user = identity->user,
                        .present = writer->present,
                        .caused = writer->caused,
                        .is_user_known = identity->is_user_known,
                        .has_other_root = identity->root != NULL,
                        .has_stale_map = writer->has_stale_map};
    jl_cleanup_set(owner, run_task, &task, sizeof task);
}
