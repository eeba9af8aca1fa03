/* A profiler as an output of its agents: it learns of code and of forks, and ends with the last. */
#include "builtin/profiler.h"

#if JL_HAS_PROFILER

struct profiler_attachment {
    struct jitlens_profiler *profiler;
    struct jitlens_agent *agent;
    bool is_replaying;
};

/* Without a clock there is no thread to do this. */
static void free_code_that_is_gone(struct jitlens_profiler *profiler)
{
    if (!profiler->sampler && !profiler->has_stopped &&
        pthread_mutex_trylock(&profiler->mutex) == 0) {
        jl_profiler_collect(profiler);
        pthread_mutex_unlock(&profiler->mutex);
    }
}

static struct jl_region *region_of_code(const struct jl_jit_code *code)
{
    struct jl_region *region = calloc(1, sizeof *region);
    struct jl_jit_code *copy = region ? jl_registry_copy(code) : NULL;
    if (!copy) {
        free(region);
        return NULL;
    }
    region->start = jl_code_start(copy);
    region->end = jl_code_end(copy);
    region->registered = copy;
    struct jl_code_unwind unwind = copy->unwind;
    uintptr_t address = jl_code_unwind_address(copy->function);
    if (unwind.frames_size)
        region->cfi = (struct jl_cfi){.cpu = jl_cpu_for(JL_ARCH_HOST),
                                      .frames = {address, unwind.frames_size, unwind.bytes},
                                      .header = {address + unwind.frames_size, unwind.header_size,
                                                 unwind.bytes + unwind.frames_size},
                                      .method = JL_BY_JIT_TABLE};
    return region;
}

static enum jitlens_status profiler_add(void *state, struct jl_jit_code *const *codes, size_t count)
{
    const struct profiler_attachment *attachment = state;
    struct jitlens_profiler *profiler = attachment->profiler;
    uint64_t time = attachment->is_replaying ? 0 : jitlens_profiler_time(profiler);
    uint32_t thread = jl_thread_own_id();
    for (size_t i = 0; i < count && !profiler->has_stopped; i++) {
        struct jl_region *region = region_of_code(codes[i]);
        if (!region)
            return jl_refuse_for_memory();
        region->registered_at = time;
        region->registered_by = thread;
        jl_regions_insert(&profiler->space.registered, region);
        codes[i]->notes[JL_SLOT_PROFILER] = region->serial;
    }
    return JITLENS_OK;
}

/* Another agent's code may have taken the place. */
static void retire_code(struct jitlens_profiler *profiler, const struct jl_jit_code *code)
{
    struct jl_regions *regions = &profiler->space.registered;
    const struct jl_region *region = jl_regions_find(regions, jl_code_start(code));
    if (region && region->serial == code->notes[JL_SLOT_PROFILER])
        jl_regions_retire(regions, region->start, region->end);
}

static enum jitlens_status profiler_remove(void *state, struct jl_jit_code *const *codes,
                                           size_t count)
{
    const struct profiler_attachment *attachment = state;
    for (size_t i = 0; i < count; i++)
        retire_code(attachment->profiler, codes[i]);
    free_code_that_is_gone(attachment->profiler);
    return JITLENS_OK;
}

/* The child then gets a whole profile, and no lock of the loader that a lost thread was holding. */
static void profiler_before_fork(void *state)
{
    struct jitlens_profiler *profiler = ((struct profiler_attachment *)state)->profiler;
    if (profiler->fork_depth++ == 0)
        pthread_mutex_lock(&profiler->mutex);
}

static void profiler_in_parent(void *state)
{
    struct jitlens_profiler *profiler = ((struct profiler_attachment *)state)->profiler;
    if (--profiler->fork_depth == 0)
        pthread_mutex_unlock(&profiler->mutex);
}

static void profiler_in_child(void *state)
{
    struct jitlens_profiler *profiler = ((struct profiler_attachment *)state)->profiler;
    profiler_in_parent(state);
    jl_profiler_halt_in_child(profiler);
}

static void profiler_leave(void *state)
{
    struct profiler_attachment *attachment = state;
    struct jitlens_profiler *profiler = attachment->profiler;
    const struct jl_registry *registry = &attachment->agent->registry;
    free(attachment);
    profiler->agent = NULL;
    if (--profiler->agent_count) {
        for (struct jl_jit_code *code = jl_registry_from(registry, 0); code;
             code = jl_registry_from(registry, jl_code_end(code)))
            retire_code(profiler, code);
        return;
    }
    jl_profiler_halt(profiler);
    if (profiler->when_left)
        profiler->when_left(profiler);
}

void jl_profiler_leave_all(struct jitlens_profiler *profiler)
{
    size_t left = profiler->agent_count;
    for (struct jitlens_agent *agent = jl_agents_first(); agent && left; agent = agent->next) {
        const struct profiler_attachment *attachment = agent->slots[JL_SLOT_PROFILER].state;
        if (attachment && attachment->profiler == profiler) {
            jl_agent_detach(agent, JL_SLOT_PROFILER);
            left--;
        }
    }
}

enum jitlens_status jl_profiler_join(struct jitlens_profiler *profiler, struct jitlens_agent *agent)
{
    static const struct jl_agent_output output = {.needs = JL_NEEDS_UNWIND | JL_NEEDS_REGISTRY,
                                                  .add = profiler_add,
                                                  .remove = profiler_remove,
                                                  .before_fork = profiler_before_fork,
                                                  .in_parent = profiler_in_parent,
                                                  .in_child = profiler_in_child,
                                                  .close = profiler_leave};
    struct profiler_attachment *attachment = malloc(sizeof *attachment);
    if (!attachment)
        return jl_refuse_for_memory();
    *attachment = (struct profiler_attachment){profiler, agent, true};
    profiler->agent_count++;
    enum jitlens_status status = jl_agent_attach(agent, JL_SLOT_PROFILER, &output, attachment);
    if (!status)
        attachment->is_replaying = false;
    return status;
}

#endif
