#include "target/address_space.h"

static void start_space(struct jl_address_space *space, struct jl_host *host,
                        const struct jl_identity *identity, struct jl_generated *parent)
{
    uint64_t id = ++host->last_serial;
    *space = (struct jl_address_space){
        .id = id,
        .generation = id,
        .host = host,
        .generated = jl_generated_create(host, identity, parent, identity->start_time)};
    jl_live_memory_init(&space->memory, host, identity->pid);
    jl_identity_refresh(jl_space_identity(space), host);
    if (host->is_live)
        jl_container_refresh(&jl_space_identity(space)->container, identity->pid);
    /* A stale map can only be told by its age before the process has added to it. */
    if (host->is_changing)
        space->generated->map = jl_perf_map_file_open(jl_space_identity(space), host);
}

void jl_space_init(struct jl_address_space *space, struct jl_host *host, uint32_t pid,
                   uint64_t start_time)
{
    struct jl_identity identity = {.pid = pid, .own_pid = pid, .start_time = start_time};
    uint64_t live_start = host->is_live ? jl_live_start_time(pid) : 0;
    if (live_start && (!start_time || live_start < start_time))
        identity.start_time = live_start;
    start_space(space, host, &identity, NULL);
}

void jl_space_init_forked(struct jl_address_space *child, const struct jl_address_space *parent,
                          uint32_t pid, uint64_t time)
{
    struct jl_identity identity = *jl_space_identity(parent);
    identity.pid = identity.own_pid = pid;
    identity.start_time = time;
    start_space(child, parent->host, &identity, parent->generated);
    jl_mappings_copy(&child->mappings, &parent->mappings);
}

void jl_space_init_after_exec(struct jl_address_space *space, const struct jl_address_space *before)
{
    start_space(space, before->host, jl_space_identity(before), NULL);
}

void jl_space_deinit(struct jl_address_space *space)
{
    jl_mappings_deinit(&space->mappings);
    jl_generated_release(space->generated);
    jl_live_memory_deinit(&space->memory);
}
