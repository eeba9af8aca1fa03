#include "runtimes/php/reader.h"

#include "runtimes/php/compiled.h"
#include "runtimes/php/cpu.h"
#include "runtimes/php/pairing.h"
#include "runtimes/sampled_memory.h"

enum {
    WORD = 8,
    MAX_INNER_FRAMES = 16,
    MAX_PADDING = 1024 /* with what a stub saves as it leaves a trace */
};

/* The registers of a native frame that may be an evaluator. Those that are not known are 0. */
struct evaluator_registers {
    uint64_t time, sp;
    uint64_t frame, opline;
};

struct php_reader {
    const struct jl_runtime_host *host;
    const struct jl_php_cpu *cpu;
    struct jl_php_layout layout;
    struct jl_php_evaluators evaluators;
    struct jl_range fiber_maker; /* it plants the return address of a fiber's first function */
    struct jl_script_cache cache;
    struct jl_php_chain chain;
    struct jl_php_traces traces;
    struct evaluator_registers inner[MAX_INNER_FRAMES]; /* by their place in the walk */
};

static void *attach(const struct jl_runtime_host *host)
{
    struct php_reader reader = {host, jl_php_cpu_for(host->cpu->arch),
                                .cache = {jl_php_destroy_code}};
    if (!jl_php_find_layout(host, &reader.layout))
        return NULL;
    jl_php_evaluators_init(&reader.evaluators, host);
    reader.fiber_maker = jl_range_of_symbol(host, "make_fcontext");
    return jl_must_copy(&reader, sizeof reader);
}

static void detach(void *state)
{
    struct php_reader *reader = state;
    jl_php_evaluators_deinit(&reader->evaluators);
    jl_script_cache_deinit(&reader->cache);
    jl_script_chain_deinit(&reader->chain.script);
    free(reader);
}

static void plan_capture(void *state, struct jl_plan_builder *plan)
{
    const struct php_reader *reader = state;
    if (reader->cpu) {
        uint8_t function = jl_plan_new_variable(plan);
        jl_plan_note(plan, reader->cpu->opline_register, JL_PHP_OPLINE_LINE, WORD);
        /* A frame that is being left is no longer in the chain. */
        jl_plan_note(plan, reader->cpu->frame_register, JL_PHP_FRAME_FUNCTION, WORD);
        jl_plan_pick(plan, function, 0);
        jl_plan_note(plan, function, 0, 1);
    }
    jl_php_plan_chain(&reader->layout, plan);
}

static bool is_base_of_fiber(const struct php_reader *reader, struct jl_pc pc)
{
    return pc.is_return && jl_range_holds(reader->fiber_maker, pc.address);
}

static bool owns(void *state, struct jl_pc pc)
{
    const struct php_reader *reader = state;
    uint64_t address = jl_pc_for_lookup(pc);
    return reader->cpu && (jl_range_holds(reader->evaluators.interpreter, address) ||
                           is_base_of_fiber(reader, pc) ||
                           reader->host->is_generated(reader->host->context, address));
}

static bool runs_script(struct php_reader *reader, const struct jl_walk *walk)
{
    struct jl_php_finder finder = {&reader->layout, reader->host, &reader->cache, walk->memory};
    uint64_t frame = jl_register_or_zero(&walk->registers, reader->cpu->frame_register), function;
    return jl_php_read(&finder, frame + JL_PHP_FRAME_FUNCTION, &function, sizeof function) &&
           jl_php_is_script_function(&finder, function);
}

static bool step_from_padding(struct php_reader *reader, struct jl_walk *walk,
                              const struct jl_rule *rule, uint64_t padding)
{
    struct jl_walk caller = *walk;
    caller.registers.value[walk->cpu->sp] += padding;
    if (jl_walk_step(&caller, rule) != JL_STEPPED ||
        !jl_php_calls_evaluator(&reader->evaluators, caller.registers.pc))
        return false;
    walk->registers = caller.registers;
    walk->method = JL_BY_RUNTIME;
    return true;
}

/* With a link register the interpreter has a frame record, and compiled code leaves fp on it. */
static uint64_t padding_by_record(const struct jl_walk *walk, const struct jl_rule *rule)
{
    const struct jl_cpu *cpu = walk->cpu;
    for (size_t i = 0; cpu->has_link_register && i < rule->save_count; i++)
        if (rule->saves[i].target == cpu->fp && rule->cfa.base == cpu->sp)
            return jl_register_or_zero(&walk->registers, cpu->fp) - jl_walk_sp(walk) -
                   (uint64_t)((int64_t)rule->cfa.offset[0] + rule->saves[i].offset[0]);
    return UINT64_MAX;
}

/* Compiled code has no frame of its own, so the interpreter's rule leads to its caller. */
static bool step_over_compiled(struct php_reader *reader, struct jl_walk *walk)
{
    const struct jl_rule *rule = jl_php_interpreter_rule(&reader->evaluators);
    if (!rule)
        return false;
    uint64_t padding = padding_by_record(walk, rule);
    if (padding <= MAX_PADDING)
        return step_from_padding(reader, walk, rule, padding);
    return runs_script(reader, walk) &&
           (step_from_padding(reader, walk, rule, 0) ||
            step_from_padding(reader, walk, rule, reader->cpu->padding));
}

static bool unwind(void *state, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    struct php_reader *reader = state;
    (void)output;
    if (is_base_of_fiber(reader, walk->registers.pc)) {
        *ending = JL_END_ROOT;
        return true;
    }
    if (walk->count - 1 < MAX_INNER_FRAMES)
        reader->inner[walk->count - 1] = (struct evaluator_registers){
            reader->host->sample_time, jl_walk_sp(walk),
            jl_register_or_zero(&walk->registers, reader->cpu->frame_register),
            jl_register_or_zero(&walk->registers, reader->cpu->opline_register)};
    *ending = JL_STEPPED;
    return !jl_range_holds(reader->evaluators.interpreter, jl_pc_for_lookup(walk->registers.pc)) &&
           step_over_compiled(reader, walk);
}

static struct evaluator_registers registers_at(const struct php_reader *reader,
                                               const struct jl_walk *walk, size_t index)
{
    if (index < MAX_INNER_FRAMES && reader->inner[index].time == reader->host->sample_time &&
        reader->inner[index].sp == walk->frames[index].sp)
        return reader->inner[index];
    return (struct evaluator_registers){0};
}

/* The interpreter keeps its opline in a register, and saves it only where an error may be raised.
 */
static void place_running_frame(struct php_reader *reader, struct jl_php_finder *finder,
                                const struct jl_frame *evaluator, uint64_t opline)
{
    const struct jl_php_function *function = &reader->chain.running_function;
    struct jl_script_frame *frame = &reader->chain.script.frames.items[reader->chain.running_index];
    bool is_compiled =
        reader->host->is_generated(reader->host->context, jl_pc_for_lookup(evaluator->pc));
    function->code->was_compiled = is_compiled;
    frame->tier = jl_php_tier_of(function);
    if (reader->chain.running_index)
        return;
    frame->is_approximate = is_compiled;
    if (is_compiled)
        frame->line =
            jl_php_compiled_line(&reader->traces, finder, function, evaluator->pc.address);
    else if (jl_php_has_opline(function, opline))
        frame->line = jl_php_line_of(finder, function, opline);
}

static enum jl_ending interleave(void *state, struct jl_walk *walk, uint64_t thread_pointer,
                                 struct jl_runtime_output *output, enum jl_ending ending)
{
    struct php_reader *reader = state;
    struct jl_php_evaluators *evaluators = &reader->evaluators;
    if (!jl_may_have_heap(walk, thread_pointer))
        return ending;
    jl_php_find_evaluators(evaluators, walk);
    /* An extension can have threads of its own, which run no scripts. */
    if (!evaluators->found.count && ending == JL_END_ROOT)
        return ending;
    struct jl_php_finder finder = {&reader->layout, reader->host, &reader->cache, walk->memory};
    struct evaluator_registers registers = {0};
    jl_script_cache_trim(&reader->cache);
    jl_php_read_chain(&finder, &reader->chain);
    if (evaluators->found.count) {
        size_t index = evaluators->found.items[0];
        registers = registers_at(reader, walk, index);
        if (reader->chain.running_function.code)
            place_running_frame(reader, &finder, &walk->frames[index], registers.opline);
    }
    jl_php_pair(evaluators, &reader->chain, registers.frame, walk, output, ending);
    return ending;
}

static bool symbolize(void *state, uint32_t object, uint64_t position,
                      struct jl_frame_description *description)
{
    return jl_script_cache_symbolize(&((struct php_reader *)state)->cache,
                                     JL_SCRIPT_GAP_NAMES("PHP"), object, position, description);
}

static void sweep(void *state)
{
    jl_script_cache_sweep(&((struct php_reader *)state)->cache);
}

const struct jl_runtime_ops jl_php_ops = {.attach = attach,
                                          .detach = detach,
                                          .plan_capture = plan_capture,
                                          .owns = owns,
                                          .unwind = unwind,
                                          .symbolize = symbolize,
                                          .sweep = sweep,
                                          .interleave = interleave};
