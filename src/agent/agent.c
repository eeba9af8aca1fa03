#include "agent/agent.h"

#include <errno.h>
#include <pthread.h>

enum {
    PUBLIC_OUTPUTS = (1 << JL_PUBLIC_SLOTS) - 1,
    CODES_IN_A_REPLAY_STEP = 64
};

static pthread_mutex_t agents_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct jitlens_agent *all_agents;
static int errno_of_lock_holder, cancel_state_of_lock_holder;

static inline bool take_agents_lock(int (*take)(pthread_mutex_t *))
{
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (take(&agents_mutex) != 0) {
        pthread_setcancelstate(cancel_state, &cancel_state);
        return false;
    }
    errno_of_lock_holder = saved_errno;
    cancel_state_of_lock_holder = cancel_state;
    return true;
}

void jl_agents_lock(void)
{
    take_agents_lock(pthread_mutex_lock);
}

bool jl_agents_try_lock(void)
{
    return take_agents_lock(pthread_mutex_trylock);
}

void jl_agents_unlock(void)
{
    int saved_errno = errno_of_lock_holder, cancel_state = cancel_state_of_lock_holder;
    pthread_mutex_unlock(&agents_mutex);
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = saved_errno;
}

struct jitlens_agent *jl_agents_first(void)
{
    return all_agents;
}

enum fork_stage {
    BEFORE_FORK,
    IN_PARENT,
    IN_CHILD
};

static void tell_outputs_of_fork(enum fork_stage stage)
{
    for (struct jitlens_agent *agent = all_agents; agent; agent = agent->next) {
        for (unsigned slot = 0; slot < JL_SLOT_COUNT; slot++) {
            const struct jl_agent_output *output = agent->slots[slot].output;
            if (!output)
                continue;
            void (*hook)(void *) = stage == BEFORE_FORK ? output->before_fork
                                   : stage == IN_PARENT ? output->in_parent
                                                        : output->in_child;
            if (hook)
                hook(agent->slots[slot].state);
        }
    }
}

static void agents_before_fork(void)
{
    jl_agents_lock();
    tell_outputs_of_fork(BEFORE_FORK);
}

static void agents_in_parent(void)
{
    tell_outputs_of_fork(IN_PARENT);
    jl_agents_unlock();
}

static void agents_in_child(void)
{
    tell_outputs_of_fork(IN_CHILD);
    jl_agents_unlock();
}

static bool is_watching_forks;

static void start_watching_forks(void)
{
    is_watching_forks = pthread_atfork(agents_before_fork, agents_in_parent, agents_in_child) == 0;
}

/* Works out afresh what the outputs that are on, and the options, ask of a registration. */
static void review_needs(struct jitlens_agent *agent)
{
    unsigned active = agent->settings.flags & JITLENS_REMEMBER ? JL_ACTIVE_TO_REMEMBER : 0;
    agent->needs = 0;
    for (unsigned slot = 0; slot < JL_SLOT_COUNT; slot++) {
        if (agent->slots[slot].output) {
            active |= 1u << slot;
            agent->needs |= agent->slots[slot].output->needs;
        }
    }
    if (active && agent->settings.flags & (JITLENS_REMEMBER | JITLENS_MOVABLE))
        agent->needs |= JL_NEEDS_REGISTRY | JL_NEEDS_UNWIND;
    if (!(agent->needs & JL_NEEDS_REGISTRY))
        jl_registry_deinit(&agent->registry);
    atomic_store_explicit(&agent->active, active, memory_order_relaxed);
}

static void close_slots(struct jitlens_agent *agent, unsigned slots)
{
    for (unsigned slot = 0; slot < JL_SLOT_COUNT; slot++) {
        const struct jl_agent_output *output = agent->slots[slot].output;
        if (!output || !(slots >> slot & 1))
            continue;
        if (output->close)
            output->close(agent->slots[slot].state);
        agent->slots[slot] = (struct jl_output_slot){0};
        if (!(output->needs & JL_NEEDS_REGISTRY))
            continue;
        for (struct jl_jit_code *code = jl_registry_from(&agent->registry, 0); code;
             code = jl_registry_from(&agent->registry, jl_code_end(code)))
            code->notes[slot] = 0;
    }
    review_needs(agent);
}

static enum jitlens_status check_output_bits(uint32_t outputs)
{
    if (outputs & ~(uint32_t)PUBLIC_OUTPUTS)
        return jl_refuse(JITLENS_UNSUPPORTED, "this version of libjitlens has no output 0x%x",
                         (unsigned)(outputs & ~(uint32_t)PUBLIC_OUTPUTS));
    return JITLENS_OK;
}

static enum jitlens_status check_outputs_exist(uint32_t outputs)
{
    for (unsigned slot = 0; slot < JL_PUBLIC_SLOTS; slot++) {
        if (outputs >> slot & 1 && !jl_outputs[slot].output)
            return jl_refuse(JITLENS_COMPILED_OUT, "the %s output was compiled out of libjitlens",
                             jl_outputs[slot].name);
    }
    return check_output_bits(outputs);
}

static enum jitlens_status open_slots(struct jitlens_agent *agent, uint32_t outputs)
{
    enum jitlens_status status = check_outputs_exist(outputs);
    unsigned opened = 0;
    /* The map comes last: it is the least likely to fail, and then leaves no empty file behind. */
    for (unsigned slot = JL_PUBLIC_SLOTS; !status && slot-- > 0;) {
        if (!(outputs >> slot & 1) || agent->slots[slot].output)
            continue;
        status = jl_outputs[slot].output->open(&agent->settings, &agent->slots[slot].state);
        if (!status) {
            agent->slots[slot].output = jl_outputs[slot].output;
            opened |= 1u << slot;
        }
    }
    close_slots(agent, status ? opened : 0);
    return status;
}

/* Being recorded must not hurt the host, and names in a map are better than none. */
static void open_slots_for_recording(struct jitlens_agent *agent)
{
    if (open_slots(agent, JITLENS_JITDUMP))
        open_slots(agent, JITLENS_PERFMAP);
    agent->optional_slots = jitlens_outputs(agent) & ~agent->settings.outputs;
}

static void destroy_agent(struct jitlens_agent *agent)
{
    close_slots(agent, JL_ALL_SLOTS);
    jl_registry_deinit(&agent->registry);
    jl_batch_deinit(&agent->batch);
    jl_agent_settings_deinit(&agent->settings);
    free(agent);
}

enum jitlens_status jl_agent_open(const struct jitlens_options *options,
                                  struct jitlens_agent **opened)
{
    static pthread_once_t fork_watch = PTHREAD_ONCE_INIT;
    pthread_once(&fork_watch, start_watching_forks);
    struct jitlens_agent *agent = calloc(1, sizeof *agent);
    if (!agent)
        return jl_refuse_for_memory();

    jl_agents_lock();
    if (!is_watching_forks) /* memory was short the first time */
        start_watching_forks();
    enum jitlens_status status = is_watching_forks
                                     ? jl_agent_settings_init(&agent->settings, options)
                                     : jl_refuse_for_memory();
    if (!status)
        status = jl_agent_settings_accept_marker(&agent->settings);
    if (!status && agent->settings.is_dump_for_recording)
        open_slots_for_recording(agent);
    if (!status)
        status = open_slots(agent, agent->settings.outputs);
    if (status) {
        destroy_agent(agent);
    } else {
        agent->next = all_agents;
        *opened = all_agents = agent;
    }
    jl_agents_unlock();
    return status;
}

void jl_agent_close(struct jitlens_agent *agent)
{
    jl_agents_lock();
    struct jitlens_agent **link = &all_agents;
    while (*link != agent)
        link = &(*link)->next;
    *link = agent->next;
    destroy_agent(agent);
    jl_agents_unlock();
}

/* Code that has become unreadable is passed over, so that it does not cost the rest their names. */
static enum jitlens_status replay_to_slot(struct jitlens_agent *agent, unsigned slot)
{
    const struct jl_agent_output *output = agent->slots[slot].output;
    enum jitlens_status unreadable = JITLENS_OK, status = JITLENS_OK;
    struct jl_jit_code *step[CODES_IN_A_REPLAY_STEP], *code = jl_registry_from(&agent->registry, 0);
    while (code && !status) {
        size_t count = 0;
        for (; code && count < JL_COUNT_OF(step);
             code = jl_registry_from(&agent->registry, jl_code_end(code))) {
            if (output->needs & JL_NEEDS_BYTES && jl_function_check_readable(code->function))
                unreadable = JITLENS_UNREADABLE;
            else
                step[count++] = code;
        }
        status = jl_agent_announce(agent, 1u << slot, step, count);
    }
    return status ? status : unreadable;
}

enum jitlens_status jl_agent_attach(struct jitlens_agent *agent, enum jl_slot slot,
                                    const struct jl_agent_output *output, void *state)
{
    agent->slots[slot] = (struct jl_output_slot){output, state};
    review_needs(agent);
    enum jitlens_status status = replay_to_slot(agent, slot);
    close_slots(agent, status ? 1u << slot : 0);
    return status;
}

void jl_agent_detach(struct jitlens_agent *agent, enum jl_slot slot)
{
    close_slots(agent, 1u << slot);
}

bool jitlens_is_active(const struct jitlens_agent *agent)
{
    return agent && jl_agent_is_active(agent);
}

uint32_t jitlens_outputs(const struct jitlens_agent *agent)
{
    return agent ? atomic_load_explicit(&agent->active, memory_order_relaxed) & PUBLIC_OUTPUTS : 0;
}

enum jitlens_status jitlens_enable(struct jitlens_agent *agent, uint32_t outputs)
{
    if (!agent)
        return jl_refuse_null_agent();
    jl_agents_lock();
    enum jitlens_status status = open_slots(agent, outputs);
    agent->optional_slots &= ~outputs;
    jl_agents_unlock();
    return status;
}

enum jitlens_status jitlens_disable(struct jitlens_agent *agent, uint32_t outputs)
{
    if (!agent)
        return jl_refuse_null_agent();
    jl_agents_lock();
    close_slots(agent, outputs & PUBLIC_OUTPUTS);
    jl_agents_unlock();
    return JITLENS_OK;
}

enum jitlens_status jitlens_replay(struct jitlens_agent *agent, uint32_t outputs)
{
    if (!agent)
        return jl_refuse_null_agent();
    if (!(agent->settings.flags & JITLENS_REMEMBER))
        return jl_refuse(JITLENS_INVALID, "a replay needs an agent opened with JITLENS_REMEMBER");
    enum jitlens_status status = JITLENS_OK;
    jl_agents_lock();
    for (unsigned slot = 0; slot < JL_PUBLIC_SLOTS; slot++) {
        if (outputs >> slot & 1 && agent->slots[slot].output) {
            enum jitlens_status replayed = replay_to_slot(agent, slot);
            status = replayed ? replayed : status;
        }
    }
    jl_agents_unlock();
    return status;
}
