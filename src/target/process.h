/* One address space: a process from its fork or exec to its exit or next exec. */
#ifndef JL_TARGET_PROCESS_H
#define JL_TARGET_PROCESS_H

#include "target/generated.h"
#include "target/live_memory.h"
#include "target/mappings.h"

struct jl_process {
    struct jl_mappings mappings;
    struct jl_generated *generated; /* it also holds the identity */
    struct jl_live_memory memory;
    uint64_t moved_text_sought_at; /* the time of the event that last led to that */
};

/* A process of which nothing is known yet. start_time is 0 if it began before the recording. */
void jl_process_init(struct jl_process *process, struct jl_host *host, uint32_t pid,
                     uint64_t start_time);
void jl_process_init_forked(struct jl_process *child, const struct jl_process *parent, uint32_t pid,
                            uint64_t time);
void jl_process_init_after_exec(struct jl_process *process, const struct jl_process *before);
void jl_process_deinit(struct jl_process *process);

static inline struct jl_identity *jl_process_identity(const struct jl_process *process)
{
    return &process->generated->identity;
}

#endif
