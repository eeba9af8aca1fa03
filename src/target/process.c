#include "target/process.h"

static void start_process(struct jl_process *process, struct jl_host *host,
                          const struct jl_identity *identity, struct jl_generated *parent)
{
    *process = (struct jl_process){
        .generated = jl_generated_create(host, identity, parent, identity->start_time)};
    jl_live_memory_init(&process->memory, host, identity->pid);
    jl_identity_refresh(jl_process_identity(process), host);
    /* A stale map can only be told by its age before the process has added to it. */
    if (host->is_live)
        process->generated->map = jl_perf_map_file_open(jl_process_identity(process), host);
}

void jl_process_init(struct jl_process *process, struct jl_host *host, uint32_t pid,
                     uint64_t start_time)
{
    struct jl_identity identity = {.pid = pid, .own_pid = pid, .start_time = start_time};
    uint64_t live_start = host->is_live ? jl_live_start_time(pid) : 0;
    if (live_start && (!start_time || live_start < start_time))
        identity.start_time = live_start;
    start_process(process, host, &identity, NULL);
}

void jl_process_init_forked(struct jl_process *child, const struct jl_process *parent, uint32_t pid,
                            uint64_t time)
{
    struct jl_identity identity = *jl_process_identity(parent);
    identity.pid = identity.own_pid = pid;
    identity.start_time = time;
    start_process(child, parent->generated->host, &identity, parent->generated);
    jl_mappings_copy(&child->mappings, &parent->mappings);
}

void jl_process_init_after_exec(struct jl_process *process, const struct jl_process *before)
{
    start_process(process, before->generated->host, jl_process_identity(before), NULL);
}

void jl_process_deinit(struct jl_process *process)
{
    jl_mappings_deinit(&process->mappings);
    jl_generated_release(process->generated);
    jl_live_memory_deinit(&process->memory);
}
