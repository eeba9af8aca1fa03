#include "runtimes/ruby/reader.h"

#include "runtimes/ruby/pairing.h"

struct ruby_reader {
    struct jl_ruby_vm vm;
    struct jl_ruby_evaluator evaluator;
    struct jl_ruby_frames frames;
};

static void destroy_record(struct jl_script_code *record)
{
    free(record);
}

static void *attach(const struct jl_runtime_host *host)
{
    const struct jl_ruby_cpu *cpu = jl_ruby_cpu_for(host->cpu->arch);
    const struct jl_ruby_layout *layout = cpu ? jl_ruby_find_layout(host) : NULL;
    struct jl_ruby_binary binary;
    if (!layout || !jl_ruby_read_binary(host, cpu, &binary))
        return NULL;
    struct ruby_reader *reader = jl_must_alloc(1, sizeof *reader);
    reader->vm = (struct jl_ruby_vm){host, layout, cpu, binary, {destroy_record}};
    jl_ruby_evaluator_init(&reader->evaluator, host);
    return reader;
}

static void detach(void *state)
{
    struct ruby_reader *reader = state;
    jl_script_cache_deinit(&reader->vm.cache);
    jl_map_deinit(&reader->vm.sightings);
    jl_map_deinit(&reader->vm.compiled_places);
    jl_ruby_evaluator_deinit(&reader->evaluator);
    JL_ARRAY_FREE(&reader->frames.list);
    free(reader);
}

static void plan_capture(void *state, struct jl_plan_builder *plan)
{
    jl_ruby_plan_frames(&((const struct ruby_reader *)state)->vm, plan);
}

static bool owns(void *state, struct jl_pc pc)
{
    const struct jl_runtime_host *host = ((const struct ruby_reader *)state)->vm.host;
    return host->is_generated(host->context, jl_pc_for_lookup(pc));
}

/* YJIT patches its code too often for analysis. Its registers tell it from other generated code. */
static bool unwind(void *state, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    const struct jl_ruby_vm *vm = &((const struct ruby_reader *)state)->vm;
    const struct jl_registers *registers = &walk->registers;
    struct jl_ruby_context context;
    (void)output;
    *ending = JL_STEPPED;
    return jl_register_known(registers, vm->cpu->context_register) &&
           jl_register_known(registers, vm->cpu->frame_register) &&
           jl_ruby_read_context(vm, walk->memory, registers->value[vm->cpu->context_register],
                                &context) &&
           jl_range_holds(
               (struct jl_range){context.frames.start - vm->layout->frame_size, context.frames.end},
               registers->value[vm->cpu->frame_register]) &&
           vm->cpu->step_over_jit(vm->host, vm->binary.code, walk);
}

/* A fiber's first function has 0 for its return address. */
static bool is_at_base_of_fiber(const struct jl_ruby_vm *vm, const struct jl_walk *walk)
{
    const struct jl_frame *last = &walk->frames[walk->count - 1];
    return !walk->registers.pc.address && last->pc.is_return && last->method == JL_BY_TABLE &&
           jl_frame_is_in(last, vm->binary.code);
}

static enum jl_ending interleave(void *state, struct jl_walk *walk, uint64_t thread_pointer,
                                 struct jl_runtime_output *output, enum jl_ending ending)
{
    struct ruby_reader *reader = state;
    struct jl_ruby_vm *vm = &reader->vm;
    struct jl_ruby_context context;
    bool has_heap = jl_may_have_heap(walk, thread_pointer);
    if (!has_heap || !jl_ruby_find_context(vm, walk, thread_pointer, &context))
        context = (struct jl_ruby_context){0};
    if (ending == JL_END_CHECK_FAILED && walk->count && is_at_base_of_fiber(vm, walk))
        ending = JL_END_ROOT;
    if (!has_heap)
        return ending;
    jl_script_cache_trim(&vm->cache);
    jl_ruby_read_frames(vm, walk->memory, &context, &reader->frames);
    jl_ruby_learn_evaluator(&reader->evaluator, vm, &reader->frames, walk, context.tag);
    if (context.thread)
        output->thread = (struct jl_runtime_thread){context.thread, output->runtime};
    jl_ruby_pair(&reader->evaluator, vm,
                 (struct jl_ruby_sample){&reader->frames, walk, output,
                                         ending == JL_END_ROOT && !walk->has_gap});
    return ending;
}

static bool symbolize(void *state, uint32_t object, uint64_t position,
                      struct jl_frame_description *description)
{
    return jl_script_cache_symbolize(&((struct ruby_reader *)state)->vm.cache,
                                     JL_SCRIPT_GAP_NAMES("Ruby"), object, position, description);
}

static void sweep(void *state)
{
    jl_script_cache_sweep(&((struct ruby_reader *)state)->vm.cache);
}

static char *name_thread(void *state, uint64_t object)
{
    return jl_ruby_thread_name(&((const struct ruby_reader *)state)->vm, object);
}

const struct jl_runtime_ops jl_ruby_ops = {attach,    detach, plan_capture, owns,       unwind,
                                           symbolize, sweep,  interleave,   name_thread};
