#include "runtimes/python/reader.h"

#include "runtimes/python/pairing.h"
#include "runtimes/python/thread_name.h"
#include "runtimes/python/thread_state.h"

struct python_reader {
    const struct jl_runtime_host *host;
    struct jl_python_layout layout;
    struct jl_python_threads threads;
    struct jl_python_evaluator evaluator;
    struct jl_script_cache codes;
    struct jl_python_chain chain;
};

static void *attach(const struct jl_runtime_host *host)
{
    struct python_reader reader = {host, .threads = {jl_python_cpu_for(host->cpu->arch)},
                                   .codes = {jl_python_destroy_code}};
    if (!jl_python_find_layout(host, &reader.layout))
        return NULL;
    jl_python_evaluator_init(&reader.evaluator, host);
    return jl_must_copy(&reader, sizeof reader);
}

static void detach(void *state)
{
    struct python_reader *reader = state;
    jl_python_evaluator_deinit(&reader->evaluator);
    jl_script_cache_deinit(&reader->codes);
    jl_script_chain_deinit(&reader->chain.script);
    free(reader);
}

static void plan_capture(void *state, struct jl_plan_builder *plan)
{
    const struct python_reader *reader = state;
    jl_python_plan_thread_state(&reader->threads, &reader->layout, plan);
    jl_python_plan_chain(&reader->layout, plan);
}

static enum jl_ending interleave(void *state, struct jl_walk *walk, uint64_t thread_pointer,
                                 struct jl_runtime_output *output, enum jl_ending ending)
{
    struct python_reader *reader = state;
    if (!jl_may_have_heap(walk, thread_pointer))
        return ending;
    struct jl_python_memory sample = {&reader->layout, {walk->memory}};
    output->has_new_plan |= jl_python_learn_block_distance(
        &reader->threads, &(struct jl_python_memory){&reader->layout, {walk->memory, reader->host}},
        thread_pointer);
    uint64_t thread_state = jl_python_own_thread_state(&reader->threads, &sample, thread_pointer);
    if (!thread_state && walk->memory->read && jl_python_count_evaluators(&reader->evaluator, walk))
        thread_state = jl_python_search_thread_states(&reader->threads, &sample, thread_pointer,
                                                      walk->frames[0].sp);
    jl_script_cache_trim(&reader->codes);
    jl_python_read_chain(&(struct jl_python_code_finder){&reader->codes, &sample, reader->host},
                         thread_state, &reader->chain);
    uint64_t thread_object = jl_python_thread_object(&reader->chain);
    if (thread_object)
        output->thread = (struct jl_runtime_thread){thread_object, output->runtime};
    return jl_python_pair(&reader->evaluator, &reader->chain.script, reader->layout.minor >= 11,
                          walk, output, ending);
}

static bool symbolize(void *state, uint32_t object, uint64_t position,
                      struct jl_frame_description *description)
{
    return jl_script_cache_symbolize(&((struct python_reader *)state)->codes,
                                     JL_SCRIPT_GAP_NAMES("Python"), object, position, description);
}

static void sweep(void *state)
{
    jl_script_cache_sweep(&((struct python_reader *)state)->codes);
}

static char *name_thread(void *state, uint64_t object)
{
    const struct python_reader *reader = state;
    return jl_python_thread_name(
        &(struct jl_python_memory){&reader->layout, {.host = reader->host}}, object);
}

const struct jl_runtime_ops jl_python_ops = {.attach = attach,
                                             .detach = detach,
                                             .plan_capture = plan_capture,
                                             .symbolize = symbolize,
                                             .sweep = sweep,
                                             .interleave = interleave,
                                             .name_thread = name_thread};
