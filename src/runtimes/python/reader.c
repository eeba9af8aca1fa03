#include "runtimes/python/reader.h"

#include "runtimes/python/pairing.h"
#include "runtimes/python/thread_name.h"
#include "runtimes/python/thread_state.h"

struct python_reader {
    const struct jl_runtime_host *host;
    struct jl_python_layout layout;
    struct jl_python_evaluator evaluator;
    struct jl_python_codes codes;
    struct jl_python_chain chain;
};

static void *attach(const struct jl_runtime_host *host)
{
    struct python_reader reader = {host};
    if (!jl_python_find_layout(host, &reader.layout))
        return NULL;
    jl_python_evaluator_init(&reader.evaluator, host);
    return jl_must_copy(&reader, sizeof reader);
}

static void detach(void *state)
{
    struct python_reader *reader = state;
    jl_python_evaluator_deinit(&reader->evaluator);
    jl_python_codes_deinit(&reader->codes);
    free(reader->chain.frames.items);
    free(reader->chain.runs.items);
    free(reader);
}

static void plan_capture(void *state, struct jl_plan_builder *plan)
{
    const struct python_reader *reader = state;
    jl_python_plan_thread_state(&reader->layout, reader->host->cpu, plan);
    jl_python_plan_chain(&reader->layout, plan);
}

static enum jl_ending interleave(void *state, struct jl_walk *walk, uint64_t thread_pointer,
                                 struct jl_runtime_output *output, enum jl_ending ending)
{
    struct python_reader *reader = state;
    /* perf copies only the stack, and a chain that is read later would be another. */
    if (!walk->count || (!thread_pointer && !walk->memory->read && !walk->memory->has_missed_heap))
        return ending;
    struct jl_python_memory sample = {&reader->layout, walk->memory};
    uint64_t thread_state = jl_python_own_thread_state(&sample, walk->cpu, thread_pointer);
    if (!thread_state && walk->memory->read && jl_python_count_evaluators(&reader->evaluator, walk))
        thread_state = jl_python_search_thread_states(&sample, thread_pointer, walk->frames[0].sp);
    jl_python_codes_trim(&reader->codes);
    jl_python_read_chain(&(struct jl_python_code_finder){&reader->codes, &sample, reader->host},
                         thread_state, &reader->chain);
    uint64_t thread_object = jl_python_thread_object(&reader->chain);
    if (thread_object)
        output->thread = (struct jl_runtime_thread){thread_object, output->runtime};
    return jl_python_pair(&reader->evaluator, &reader->chain, reader->layout.minor >= 11, walk,
                          output, ending);
}

static bool symbolize(void *state, uint32_t object, uint64_t position,
                      struct jl_frame_description *description)
{
    static const char *const gaps[] = {[JL_PYTHON_GAP_FRAMES] = "Python frames",
                                       [JL_PYTHON_GAP_CODE] = "unconfirmed Python function",
                                       [JL_PYTHON_GAP_NATIVE] = "native frames"};
    if (!object) {
        description->gap = gaps[position];
        return true;
    }
    struct jl_python_function *function =
        jl_map_get_pointer(&((struct python_reader *)state)->codes.functions_by_id, object);
    if (!function)
        return false;
    function->was_symbolized = true;
    description->tier = JL_TIER_INTERPRETED;
    description->places[description->place_count++] = (struct jl_source_place){
        function->name, function->file, function->line, (uint32_t)position};
    return true;
}

static void sweep(void *state)
{
    jl_python_codes_sweep(&((struct python_reader *)state)->codes);
}

static char *name_thread(void *state, uint64_t object)
{
    const struct python_reader *reader = state;
    return jl_python_thread_name(&(struct jl_python_memory){&reader->layout, .host = reader->host},
                                 object);
}

const struct jl_runtime_ops jl_python_ops = {.attach = attach,
                                             .detach = detach,
                                             .plan_capture = plan_capture,
                                             .symbolize = symbolize,
                                             .sweep = sweep,
                                             .interleave = interleave,
                                             .name_thread = name_thread};
