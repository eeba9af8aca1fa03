/* A process from its fork or exec to its exit or next exec. */
#ifndef JL_TARGET_ADDRESS_SPACE_H
#define JL_TARGET_ADDRESS_SPACE_H

#include "target/generated.h"
#include "target/live_memory.h"
#include "target/mappings.h"

enum {
    JL_TASK_NAME_SIZE = 96
};

struct jl_address_space {
    uint64_t id;         /* unique in a recording */
    uint64_t generation; /* so is this; it changes when a binary's mapping is replaced */
    struct jl_host *host;
    struct jl_binaries *binaries; /* the recording's */
    struct jl_mappings mappings;
    struct jl_generated *generated; /* it also holds the identity */
    struct jl_live_memory memory;

    char name[JL_TASK_NAME_SIZE];
    uint64_t start_time, end_time; /* 0: before the recording; not yet */
    size_t thread_count;           /* those that have not ended */
    bool is_replaced;              /* by exec: its JIT files live on in its successor */
    bool has_anonymous_code;
    uint64_t moved_text_sought_at; /* the time of the event that last led to that search */
    void *user;                    /* whoever follows the tasks may keep its own state here */
};

/* Of a process of which nothing is known yet. start_time is 0 if it began before the recording. */
void jl_space_init(struct jl_address_space *space, struct jl_host *host, uint32_t pid,
                   uint64_t start_time);
void jl_space_init_forked(struct jl_address_space *child, const struct jl_address_space *parent,
                          uint32_t pid, uint64_t time);
void jl_space_init_after_exec(struct jl_address_space *space,
                              const struct jl_address_space *before);
void jl_space_deinit(struct jl_address_space *space);

static inline struct jl_identity *jl_space_identity(const struct jl_address_space *space)
{
    return &space->generated->identity;
}

#endif
