#include "runtimes/runtime_set.h"

#include "capture/plan_builder.h"
#include "runtimes/process_host.h"
#include "support/must.h"
#include "support/workers.h"

/* One runtime in one process. */
struct instance {
    const struct jl_runtime_ops *ops;
    uint8_t runtime;
    struct jl_process_host process;
    void *state;
    uint64_t batch; /* of the host's look_time */
};

struct jl_runtime_set {
    struct jl_space_view view;  /* of the call in hand */
    uint32_t members, attached; /* the second holds those that have been asked to attach */
    uint64_t program_path_hash;
    JL_ARRAY(struct instance *) instances;
    unsigned worker;
    JL_ARRAY(struct jl_runtime_set *) others; /* of workers from 1, in the set of worker 0 */
    char gap[JL_WORKER_GAP];
};

struct jl_runtime_set *jl_runtime_set_create(struct jl_address_space *space)
{
    return jl_must_copy(&(struct jl_runtime_set){{space}}, sizeof(struct jl_runtime_set));
}

void jl_runtime_set_destroy(struct jl_runtime_set *set)
{
    for (size_t i = 0; i < set->instances.count; i++) {
        if (set->instances.items[i]->ops->detach)
            set->instances.items[i]->ops->detach(set->instances.items[i]->state);
        free(set->instances.items[i]);
    }
    JL_ARRAY_FREE(&set->instances);
    for (size_t i = 0; i < set->others.count; i++)
        jl_runtime_set_destroy(set->others.items[i]);
    JL_ARRAY_FREE(&set->others);
    free(set);
}

/* Generated code that no runtime steps over is for inference, which needs the samples in order. */
static bool is_divisible(const struct jl_runtime_set *set)
{
    bool has_reader = false;
    for (uint32_t left = set->members; left; left &= left - 1) {
        const struct jl_runtime_ops *ops = jl_runtimes[__builtin_ctz(left)]->ops;
        if (ops && !ops->is_divisible)
            return false;
        has_reader |= ops != NULL;
    }
    return has_reader || !set->view.space->has_anonymous_code;
}

bool jl_runtime_set_divide(struct jl_runtime_set *set, unsigned workers)
{
    if (!is_divisible(set))
        return false;
    for (unsigned worker = 1; worker < workers; worker++) {
        if (worker > set->others.count)
            JL_PUSH(&set->others, jl_runtime_set_create(set->view.space));
        set->others.items[worker - 1]->worker = worker;
        set->others.items[worker - 1]->members |= set->members;
    }
    return true;
}

struct jl_runtime_set *jl_runtime_set_of_worker(struct jl_runtime_set *set, unsigned worker)
{
    return worker ? set->others.items[worker - 1] : set;
}

uint64_t jl_runtime_set_id(const struct jl_runtime_set *set)
{
    return set->view.space->id << 8 | set->worker;
}

uint32_t jl_runtime_set_members(const struct jl_runtime_set *set)
{
    return set->members;
}

void jl_runtime_set_add(struct jl_runtime_set *set, uint32_t members)
{
    set->members |= members;
}

/* A binary is asked about once, however many processes map it. */
static void recognise_program(struct jl_address_space *space, struct jl_binary *program,
                              uint64_t address, bool takes_plans)
{
    for (unsigned i = 0; jl_runtimes[i]; i++) {
        const struct jl_runtime *runtime = jl_runtimes[i];
        if (!runtime->is_program || (program->runtimes_asked >> i & 1) ||
            !(takes_plans || runtime->ops->unwind || runtime->ops->interleave) ||
            jl_space_locate(space, address).kind != JL_PLACE_BINARY)
            continue;
        program->runtimes_asked |= UINT32_C(1) << i;
        program->runtimes |= (uint32_t)runtime->is_program(program->image) << i;
    }
}

bool jl_runtime_set_follow_mapping(struct jl_runtime_set *set, struct jl_binary *binary,
                                   uint64_t address, bool takes_plans)
{
    binary->runtimes |= jl_runtimes_of_binary(binary->path);
    /* A file that is announced again can be a new binary, and only later be known as the program.
     */
    uint64_t path_hash = jl_hash_bytes(binary->path, strlen(binary->path));
    if (binary == set->view.space->mappings.program)
        set->program_path_hash = path_hash;
    if (path_hash == set->program_path_hash)
        recognise_program(set->view.space, binary, address, takes_plans);
    /* A runtime that could not attach by its program may do so by its library. */
    uint32_t working = 0;
    for (size_t i = 0; i < set->instances.count; i++)
        working |= UINT32_C(1) << set->instances.items[i]->runtime;
    set->attached &= working | ~binary->runtimes;
    bool has_new = binary->runtimes & ~working;
    set->members |= binary->runtimes;
    return has_new;
}

static void attach(struct jl_runtime_set *set, uint8_t runtime, const struct jl_cpu *cpu)
{
    struct instance *instance = jl_must_alloc(1, sizeof *instance);
    *instance = (struct instance){jl_runtimes[runtime]->ops, runtime};
    jl_process_host_init(&instance->process, &set->view, runtime, cpu);
    instance->state = instance->ops->attach ? instance->ops->attach(&instance->process.host)
                                            : &instance->process.host;
    if (instance->state)
        JL_PUSH(&set->instances, instance);
    else
        free(instance);
}

/* A forked child inherits only the members, and most never need more. */
static void attach_new_members(struct jl_runtime_set *set)
{
    const struct jl_cpu *cpu = jl_cpu_for(set->view.space->binaries->options.facts->arch);
    for (uint8_t i = 0; cpu && jl_runtimes[i]; i++)
        if (((set->members & ~set->attached) >> i & 1) && jl_runtimes[i]->ops)
            attach(set, i, cpu);
    set->attached = set->members;
}

static void enter(struct jl_runtime_set *set, const struct jl_space_view *view)
{
    set->view = *view;
    if (set->attached != set->members)
        attach_new_members(set);
    for (size_t i = 0; i < set->instances.count; i++) {
        struct instance *instance = set->instances.items[i];
        instance->process.host.sample_time = view->time;
        if (instance->batch != view->space->host->batch)
            instance->process.host.look_time = jl_host_now(view->space->host);
        instance->batch = view->space->host->batch;
    }
}

bool jl_runtime_set_plan(struct jl_runtime_set *set, struct jl_plan *plan)
{
    struct jl_plan_builder builder = {0};
    attach_new_members(set);
    for (size_t i = 0; i < set->instances.count; i++) {
        struct instance *instance = set->instances.items[i];
        if (!instance->ops->plan_capture)
            continue;
        instance->ops->plan_capture(instance->state, &builder);
        if (!jl_plan_end_part(&builder))
            instance->process.host.warn(
                &instance->process,
                "its runtimes ask for more than a sampler can copy, so stacks may be cut");
    }
    *plan = builder.plan;
    return builder.step_count > 0;
}

static bool owns(const struct instance *instance, struct jl_pc pc)
{
    return instance->ops->unwind && instance->ops->owns(instance->state, pc);
}

static void recognise_library(struct jl_runtime_set *set, struct jl_binary *library)
{
    for (unsigned i = 0; jl_runtimes[i]; i++) {
        if (!jl_runtimes[i]->is_library)
            continue;
        if (!(library->runtimes_asked >> i & 1))
            library->runtimes |= (uint32_t)jl_runtimes[i]->is_library(library->image) << i;
        library->runtimes_asked |= UINT32_C(1) << i;
        set->members |= library->runtimes & UINT32_C(1) << i;
    }
}

bool jl_runtime_set_owns(struct jl_runtime_set *set, const struct jl_space_view *view,
                         struct jl_pc pc)
{
    struct jl_place place = jl_space_locate(view->space, jl_pc_for_lookup(pc));
    if (place.kind == JL_PLACE_BINARY)
        recognise_library(set, place.binary);
    enter(set, view);
    for (size_t i = 0; i < set->instances.count; i++)
        if (owns(set->instances.items[i], pc))
            return true;
    return false;
}

/* A tag is the number of frames in the output after them, their count, and whether they hide. */
struct jl_given_frames jl_runtime_output_frames(const struct jl_runtime_output *output,
                                                uint64_t tag)
{
    size_t count = (uint32_t)tag >> 1;
    return (struct jl_given_frames){count ? output->frames.items + (tag >> 32) - count : NULL,
                                    count, tag & 1};
}

bool jl_runtime_set_unwind(struct jl_runtime_set *set, const struct jl_space_view *view,
                           struct jl_walk *walk, struct jl_runtime_output *output,
                           enum jl_ending *ending)
{
    size_t first = output->frames.count, depth = walk->count;
    bool is_done = false;
    enter(set, view);
    output->hides_native = false;
    for (size_t i = 0; i < set->instances.count && !is_done; i++) {
        const struct instance *instance = set->instances.items[i];
        output->runtime = instance->runtime;
        is_done = owns(instance, walk->registers.pc) &&
                  instance->ops->unwind(instance->state, walk, output, ending);
    }
    size_t count = output->frames.count - first;
    if (depth && (count || output->hides_native))
        jl_runtime_hang_frames(output, first, output->hides_native, &walk->frames[depth - 1]);
    return is_done;
}

enum jl_ending jl_runtime_set_interleave(struct jl_runtime_set *set,
                                         const struct jl_space_view *view, struct jl_walk *walk,
                                         uint64_t thread_pointer, struct jl_runtime_output *output,
                                         enum jl_ending ending)
{
    enter(set, view);
    for (size_t i = 0; i < set->instances.count; i++) {
        const struct instance *instance = set->instances.items[i];
        output->runtime = instance->runtime;
        if (instance->ops->interleave)
            ending =
                instance->ops->interleave(instance->state, walk, thread_pointer, output, ending);
    }
    return ending == JL_END_ROOT && walk->has_gap ? JL_END_ROOT_AFTER_GAP : ending;
}

static const struct instance *instance_of(const struct jl_runtime_set *set, uint8_t runtime)
{
    for (size_t i = 0; i < set->instances.count; i++)
        if (set->instances.items[i]->runtime == runtime)
            return set->instances.items[i];
    return NULL;
}

bool jl_runtime_set_symbolize(struct jl_runtime_set *set, const struct jl_space_view *view,
                              const struct jl_raw_frame *frame,
                              struct jl_frame_description *description)
{
    enter(set, view);
    memset(description, 0, offsetof(struct jl_frame_description, places));
    const struct instance *instance = instance_of(set, frame->runtime);
    return instance &&
           instance->ops->symbolize(instance->state, frame->object, frame->position, description);
}

char *jl_runtime_set_name_thread(struct jl_runtime_set *set, struct jl_runtime_thread thread)
{
    const struct instance *instance = instance_of(set, thread.runtime);
    return instance ? instance->ops->name_thread(instance->state, thread.object) : NULL;
}

void jl_runtime_set_sweep(struct jl_runtime_set *set)
{
    for (size_t i = 0; i < set->others.count; i++)
        jl_runtime_set_sweep(set->others.items[i]);
    for (size_t i = 0; i < set->instances.count; i++)
        if (set->instances.items[i]->ops->sweep)
            set->instances.items[i]->ops->sweep(set->instances.items[i]->state);
}
