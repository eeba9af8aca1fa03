/*
 * An agent: its outputs, and the code that it remembers. One lock covers all the agents of a copy
 * of the library, because they share files, debugger lists and the handling of fork.
 */
#ifndef JL_AGENT_AGENT_H
#define JL_AGENT_AGENT_H

#include <stdatomic.h>

#include "agent/batch.h"
#include "agent/output.h"
#include "agent/registry.h"
#include "agent/settings.h"

struct jitlens_agent {
    atomic_uint active;      /* a bit for each slot that is on, and JL_ACTIVE_TO_REMEMBER */
    unsigned needs;          /* jl_output_need bits, of the outputs and the options */
    unsigned optional_slots; /* on only for a recording's sake, so the host hears of no failure */
    struct jl_agent_settings settings;
    struct jl_output_slot {
        const struct jl_agent_output *output; /* NULL: off */
        void *state;
    } slots[JL_SLOT_COUNT];
    struct jl_registry registry;
    struct jl_batch batch;
    struct jitlens_function
        undescribed; /* for jitlens_register(), so that it is zeroed only once */
    struct jitlens_agent *next;
};

enum {
    JL_ALL_SLOTS = (1 << JL_SLOT_COUNT) - 1,
    JL_ACTIVE_TO_REMEMBER = 1 << JL_SLOT_COUNT
};

static inline bool jl_agent_is_active(const struct jitlens_agent *agent)
{
    return atomic_load_explicit(&agent->active, memory_order_relaxed) != 0;
}

/* These take the lock. */
enum jitlens_status jl_agent_open(const struct jitlens_options *options,
                                  struct jitlens_agent **opened);
void jl_agent_close(struct jitlens_agent *agent);

/*
 * With the lock held: puts an output that is not in the table into a free slot, and tells it of all
 * the code that is remembered. Its open is never called. Its close is, by jl_agent_detach(), by
 * jl_agent_close() or if this fails.
 */
enum jitlens_status jl_agent_attach(struct jitlens_agent *agent, enum jl_slot slot,
                                    const struct jl_agent_output *output, void *state);
void jl_agent_detach(struct jitlens_agent *agent, enum jl_slot slot);

/* With the lock held: the first of the open agents. */
struct jitlens_agent *jl_agents_first(void);

/* While the lock is held the thread cannot be cancelled. Releasing it restores errno. */
void jl_agents_lock(void);
bool jl_agents_try_lock(void);
void jl_agents_unlock(void);

/* With the lock held: tells the outputs in some slots of codes. Gives the latest failure. */
JL_AROUND_SYSTEM_CALL enum jitlens_status jl_agent_announce(struct jitlens_agent *agent,
                                                            unsigned slots,
                                                            struct jl_jit_code *const *codes,
                                                            size_t count)
{
    enum jitlens_status status = JITLENS_OK;
    slots &= atomic_load_explicit(&agent->active, memory_order_relaxed);
    for (; count && slots; slots &= slots - 1) {
        int slot = __builtin_ctz(slots);
        const struct jl_output_slot *on = &agent->slots[slot];
        enum jitlens_status added = on->output->add(on->state, codes, count);
        status = added && !(agent->optional_slots >> slot & 1) ? added : status;
    }
    return status;
}

#define jl_refuse_null_agent() jl_refuse(JITLENS_INVALID, "the agent is NULL")

#endif
