#include "unwinder/unwinder.h"

#include "support/huge_pages.h"
#include "support/must.h"
#include "support/workers.h"
#include "unwinder/chains.h"
#include "unwinder/raw_frames.h"
#include "unwinder/work_budget.h"

/* What is known of one address space. One that workers share has such a state for each. */
struct space_state {
    struct jl_sites sites;
    uint64_t generation; /* the address space's, and its runtimes, when the sites were reset */
    uint32_t runtimes;
    char gap[JL_WORKER_GAP];
};

/* One worker's scratch. */
struct walker {
    struct jl_site_cache *cache;
    struct jl_frame *frames;
    struct jl_runtime_output output;
    struct jl_trace_builder builder;
    char gap[JL_WORKER_GAP];
};

struct jl_unwinder {
    struct jl_tables tables;
    uint64_t last_generation;
    struct jl_map spaces; /* by id and worker */
    size_t max_frames;
    struct jl_work_budget budget;
    struct walker *walkers[JL_MAX_WORKERS]; /* NULL until needed */
};

static const struct jl_cpu_steps *steps_for(const struct jl_cpu *cpu)
{
    static const struct jl_cpu_steps none = {.trap_byte = -1};
#define RETURN_ITS_STEPS(name) \
    if (cpu == &jl_cpu_##name) \
        return &jl_steps_##name;
    JL_EACH_CPU(RETURN_ITS_STEPS)
    return &none;
}

struct jl_unwinder *jl_unwinder_create(enum jl_arch arch, size_t max_frames, struct jl_host *host)
{
    struct jl_unwinder *unwinder = jl_must_alloc(1, sizeof *unwinder);
    unwinder->tables.cpu = jl_cpu_for(arch);
    unwinder->tables.steps = steps_for(unwinder->tables.cpu);
    host->trap_byte = unwinder->tables.steps->trap_byte;
    unwinder->max_frames = max_frames;
    return unwinder;
}

static struct walker *walker_of(struct jl_unwinder *unwinder, unsigned worker)
{
    if (unwinder->walkers[worker])
        return unwinder->walkers[worker];
    struct walker *walker = jl_must_alloc(1, sizeof *walker);
    walker->cache = jl_allocate_in_huge_pages(sizeof *walker->cache);
    JL_MUST(walker->cache);
    memset(walker->cache, 0, sizeof *walker->cache);
    walker->frames = jl_must_alloc(unwinder->max_frames, sizeof *walker->frames);
    jl_trace_builder_init(&walker->builder, unwinder->max_frames);
    return unwinder->walkers[worker] = walker;
}

static void destroy_walker(struct walker *walker)
{
    if (!walker)
        return;
    jl_trace_builder_deinit(&walker->builder);
    JL_ARRAY_FREE(&walker->output.frames);
    free(walker->cache);
    free(walker->frames);
    free(walker);
}

static uint64_t state_key(const struct jl_address_space *space, unsigned worker)
{
    return space->id * JL_MAX_WORKERS + worker;
}

static struct space_state *state_in_slot(const struct jl_unwinder *unwinder, size_t slot)
{
    return (struct space_state *)(uintptr_t)unwinder->spaces.slots[slot].value;
}

static void destroy_state(struct space_state *state)
{
    if (!state)
        return;
    jl_inference_destroy(state->sites.inference);
    jl_sites_deinit(&state->sites);
    free(state);
}

void jl_unwinder_destroy(struct jl_unwinder *unwinder)
{
    if (!unwinder)
        return;
    for (size_t slot = 0; slot < unwinder->spaces.capacity; slot++)
        destroy_state(state_in_slot(unwinder, slot));
    jl_map_deinit(&unwinder->spaces);
    jl_tables_deinit(&unwinder->tables);
    for (size_t i = 0; i < JL_MAX_WORKERS; i++)
        destroy_walker(unwinder->walkers[i]);
    free(unwinder);
}

void jl_unwinder_drop_space(struct jl_unwinder *unwinder, const struct jl_address_space *space)
{
    for (unsigned worker = 0; worker < JL_MAX_WORKERS; worker++) {
        destroy_state(jl_map_get_pointer(&unwinder->spaces, state_key(space, worker)));
        jl_map_remove(&unwinder->spaces, state_key(space, worker));
    }
}

void jl_unwinder_trim(struct jl_unwinder *unwinder)
{
    for (size_t slot = 0; slot < unwinder->spaces.capacity; slot++)
        if (state_in_slot(unwinder, slot))
            jl_inference_trim(state_in_slot(unwinder, slot)->sites.inference);
}

bool jl_unwinder_is_code_lost(struct jl_unwinder *unwinder, const struct jl_address_space *space,
                              uint64_t address)
{
    struct space_state *state = jl_map_get_pointer(&unwinder->spaces, state_key(space, 0));
    return state && jl_inference_is_code_lost(state->sites.inference, address);
}

void jl_unwinder_prepare(struct jl_unwinder *unwinder, const struct jl_space_view *view,
                         unsigned workers)
{
    jl_work_budget_refill(&unwinder->budget, view->time);
    for (unsigned worker = 0; worker < workers; worker++) {
        uint64_t key = state_key(view->space, worker);
        if (jl_map_get(&unwinder->spaces, key))
            continue;
        struct space_state *state = jl_must_alloc(1, sizeof *state);
        state->sites = (struct jl_sites){&unwinder->tables, jl_inference_create(&unwinder->tables)};
        JL_MUST(jl_map_put(&unwinder->spaces, key, (uintptr_t)state));
    }
}

static struct jl_sites *begin_sample(struct jl_unwinder *unwinder, struct jl_worker_turn turn,
                                     const struct jl_space_view *view,
                                     struct jl_runtime_set *runtimes)
{
    struct space_state *state = jl_map_get_pointer(
        &unwinder->spaces, state_key(view->space, turn.shares_space ? turn.worker : 0));
    struct walker *walker = walker_of(unwinder, turn.worker);
    struct jl_sites *sites = &state->sites;
    sites->runtimes = runtimes;
    sites->output = &walker->output;
    sites->must_not_infer = turn.shares_space;
    sites->stepping = jl_inference_begin(sites->inference, view);
    /* Nothing is lost while an import is slow. */
    sites->stepping->code.work_left =
        view->space->host->is_changing ? &unwinder->budget.left : NULL;
    uint32_t members = jl_runtime_set_members(runtimes);
    if (state->generation != view->space->generation || state->runtimes != members) {
        JL_HOLD_TARGET(view->space->host);
        state->generation = view->space->generation;
        state->runtimes = members;
        sites->stepping->keeps_frame_pointers = jl_runtimes_keep_frame_pointers(members);
        jl_sites_reset(sites, ++unwinder->last_generation);
    }
    sites->callbacks.cache = walker->cache;
    walker->output.frames.count = 0;
    walker->output.thread.object = 0;
    walker->output.has_new_plan = false;
    return sites;
}

/* The registers can be many instructions late, and then belong to a callee or to a caller. */
static bool has_fitting_caller(struct jl_sites *sites, const struct jl_walk *walk)
{
    const struct jl_analysis_steps *analysis = sites->tables->steps->analysis;
    const struct jl_frame *frames = walk->frames;
    return walk->count < 2 || !frames[1].pc.is_return || frames[1].method == JL_BY_RUNTIME ||
           !analysis ||
           analysis->may_return_to(sites->stepping, frames[0].pc, frames[1].pc.address);
}

/* For a hardware event that notes its pc at once, and the registers only later. */
static enum jl_ending walk_precise(struct jl_sites *sites, struct jl_walk *walk,
                                   enum jl_pc_timing timing)
{
    struct jl_frame sampled = {walk->registers.pc, jl_walk_sp(walk), .method = JL_BY_REGISTERS};
    if (timing == JL_PC_EARLIER || sites->tables->steps->reconcile(sites->stepping, walk)) {
        enum jl_ending ending = jl_infer_walk(sites->inference, walk, &sites->callbacks);
        if (has_fitting_caller(sites, walk)) {
            if (walk->frames[0].pc.address != sampled.pc.address && !walk->frames[0].tag)
                walk->frames[0] = sampled;
            return ending;
        }
    }
    walk->frames[0] = sampled;
    walk->count = 1;
    return JL_END_CHECK_FAILED;
}

/* Nearly every sample is of this kind. */
static bool is_ordinary(const struct jl_sites *sites, const struct jl_sample_event *sample)
{
    const struct jl_cpu_steps *steps = sites->tables->steps;
    const struct jl_registers *registers = &sample->registers;
    return sites->tables->cpu && jl_register_known(registers, sites->tables->cpu->sp) &&
           !sample->is_exiting && !registers->is_i386 &&
           (sample->pc_timing == JL_PC_WITH_REGISTERS || !steps->reconcile) &&
           (!sample->kernel_chain.count ||
            jl_mappings_find(&sites->stepping->view.space->mappings, registers->pc.address)) &&
           !(steps->is_new_thread && steps->is_new_thread(sites->stepping, registers));
}

static enum jl_ending walk_from_registers(struct jl_sites *sites,
                                          const struct jl_sample_event *sample,
                                          struct jl_walk *walk)
{
    const struct jl_cpu_steps *steps = sites->tables->steps;
    if (sample->registers.is_i386)
        return steps->walk_compat(sites->stepping, walk, &sites->callbacks);
    if (steps->is_new_thread && steps->is_new_thread(sites->stepping, &sample->registers)) {
        walk->frames[walk->count++] = (struct jl_frame){sample->registers.pc};
        return JL_END_ROOT;
    }
    if (sample->pc_timing != JL_PC_WITH_REGISTERS && steps->reconcile)
        return walk_precise(sites, walk, sample->pc_timing);
    return jl_infer_walk(sites->inference, walk, &sites->callbacks);
}

static enum jl_ending walk_user_side(struct jl_sites *sites, const struct jl_sample_event *sample,
                                     struct jl_walk *walk)
{
    const struct jl_space_view *view = &sites->stepping->view;
    const struct jl_registers *registers = &sample->registers;
    bool has_registers = walk->cpu && (jl_register_known(registers, walk->cpu->sp) ||
                                       (registers->is_i386 && sites->tables->steps->walk_compat));
    if (sample->is_exiting) {
        walk->frames[walk->count++] =
            (struct jl_frame){.label = JL_LABEL_EXITING, .method = JL_METHOD_COUNT};
        return JL_END_ROOT;
    }
    if (has_registers && sample->kernel_chain.count &&
        !jl_view_has_code(view, registers->pc.address))
        return JL_END_NO_STACK; /* inside exec, where the registers are still the old program's */
    if (has_registers)
        return walk_from_registers(sites, sample, walk);
    if (sample->user_chain.count)
        return jl_follow_chain(sites->tables, sites->stepping, &sites->callbacks,
                               &sample->user_chain, walk);
    bool is_kernel_thread = sample->kernel_chain.count > 1 && !view->space->mappings.sorted.count;
    return is_kernel_thread ? JL_END_ROOT : JL_END_NO_STACK;
}

static bool has_only_known_frames(const struct jl_sites *sites, const struct jl_walk *walk)
{
    for (const struct jl_frame *frame = walk->frames; frame < walk->frames + walk->count; frame++)
        if (!frame->label && !jl_runtime_output_frames(sites->output, frame->tag).hides_native)
            return false;
    return true;
}

/* A signature fills the bits above the kernel's addresses, which end just above the vDSO. */
static uint64_t signature_bits(const struct jl_cpu *cpu, const struct jl_address_space *space,
                               const struct jl_registers *registers)
{
    const uint64_t smallest_space = UINT64_C(1) << 36;
    size_t count = space->mappings.sorted.count;
    if (!cpu || !cpu->can_sign_returns || !count)
        return 0;
    uint64_t used = (smallest_space - 1) | (space->mappings.sorted.items[count - 1].end - 1) |
                    (registers->value[cpu->sp] & cpu->code_mask);
    return ~(UINT64_MAX >> __builtin_clzll(used));
}

bool jl_unwind_on_worker(struct jl_unwinder *unwinder, struct jl_worker_turn turn,
                         const struct jl_space_view *view, struct jl_runtime_set *runtimes,
                         const struct jl_sample_event *sample, struct jl_unwound *unwound)
{
    uint32_t members = jl_runtime_set_members(runtimes);
    struct jl_sites *sites = begin_sample(unwinder, turn, view, runtimes);
    struct walker *walker = unwinder->walkers[turn.worker];
    struct jl_chain kernel = sample->kernel_chain;
    kernel.count = JL_MIN(kernel.count, unwinder->max_frames / 4);
    struct jl_walk walk = {
        .cpu = unwinder->tables.cpu,
        .memory = &sample->memory,
        .registers = sample->registers,
        .signature_bits = signature_bits(unwinder->tables.cpu, view->space, &sample->registers),
        .thread_pointer = sample->thread_pointer,
        .frames = walker->frames,
        .capacity = unwinder->max_frames - kernel.count};
    enum jl_ending ending;
    if (turn.shares_space) {
        ending =
            is_ordinary(sites, sample) ? jl_walk_run(&walk, &sites->callbacks) : JL_END_NO_RULE;
        if ((ending != JL_END_ROOT && ending != JL_END_ROOT_AFTER_GAP) ||
            members != jl_runtime_set_members(runtimes) || !has_only_known_frames(sites, &walk))
            return false;
    } else if (is_ordinary(sites, sample)) {
        ending = jl_infer_walk(sites->inference, &walk, &sites->callbacks);
    } else {
        JL_HOLD_TARGET(view->space->host);
        ending = walk_user_side(sites, sample, &walk);
    }
    if (ending != JL_END_NO_STACK && !sample->is_exiting && sample->registers.known)
        ending = jl_runtime_set_interleave(runtimes, view, &walk, sample->thread_pointer,
                                           &walker->output, ending);
    *unwound = (struct jl_unwound){jl_trace_build(&walker->builder, sites, &kernel, &walk, ending),
                                   ending == JL_END_ROOT ? 0 : walk.missing_address, runtimes,
                                   walker->output.thread, walker->output.has_new_plan};
    return true;
}

struct jl_unwound jl_unwind(struct jl_unwinder *unwinder, const struct jl_space_view *view,
                            struct jl_runtime_set *runtimes, const struct jl_sample_event *sample)
{
    struct jl_unwound unwound;
    jl_unwinder_prepare(unwinder, view, 1);
    (void)jl_unwind_on_worker(unwinder, (struct jl_worker_turn){0}, view, runtimes, sample,
                              &unwound);
    return unwound;
}
