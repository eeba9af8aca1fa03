#include "runtimes/php/pairing.h"

enum {
    MAX_CALLS = 4096
};

void jl_php_evaluators_init(struct jl_php_evaluators *evaluators,
                            const struct jl_runtime_host *host)
{
    *evaluators = (struct jl_php_evaluators){host,
                                             jl_range_of_symbol(host, "execute_ex"),
                                             {jl_range_of_symbol(host, "zend_execute"),
                                              jl_range_of_symbol(host, "zend_call_function"),
                                              jl_range_of_symbol(host, "zend_generator_resume")}};
}

void jl_php_evaluators_deinit(struct jl_php_evaluators *evaluators)
{
    jl_map_deinit(&evaluators->frame_sizes);
    JL_ARRAY_FREE(&evaluators->found);
}

static bool is_in_caller(const struct jl_php_evaluators *evaluators, const struct jl_frame *frame)
{
    for (size_t i = 0; i < JL_COUNT_OF(evaluators->callers); i++)
        if (jl_frame_is_in(frame, evaluators->callers[i]))
            return true;
    return false;
}

/* Of some places in the body, one may be amid the pushes for a call, or in an epilogue. */
const struct jl_rule *jl_php_interpreter_rule(const struct jl_php_evaluators *evaluators)
{
    const struct jl_runtime_host *host = evaluators->host;
    uint64_t start = evaluators->interpreter.start;
    uint64_t quarter = (evaluators->interpreter.end - start) / 4;
    const struct jl_rule *first = host->table_rule(host->context, start + quarter);
    return first == host->table_rule(host->context, start + 2 * quarter)
               ? first
               : host->table_rule(host->context, start + 3 * quarter);
}

bool jl_php_calls_evaluator(const struct jl_php_evaluators *evaluators, struct jl_pc pc)
{
    return jl_map_get(&evaluators->frame_sizes, pc.address) ||
           is_in_caller(evaluators, &(struct jl_frame){pc});
}

static bool is_generated(const struct jl_runtime_host *host, const struct jl_frame *frame)
{
    return !frame->label && host->is_generated(host->context, jl_pc_for_lookup(frame->pc));
}

/*
 * Other generated code, such as PCRE's, has other callers. A stripped build has no symbol for the
 * interpreter's cold part, which only its caller and its frame's size give away.
 */
static bool is_evaluator(const struct jl_php_evaluators *evaluators, const struct jl_frame *frame)
{
    const struct jl_runtime_host *host = evaluators->host;
    if (is_generated(host, frame))
        return jl_php_calls_evaluator(evaluators, frame[1].pc);
    uint64_t size = jl_map_get(&evaluators->frame_sizes, frame[1].pc.address);
    return size && size == frame[1].sp - frame[0].sp &&
           host->binary_at(host->context, jl_pc_for_lookup(frame->pc)) ==
               host->binary_at(host->context, evaluators->interpreter.start);
}

void jl_php_find_evaluators(struct jl_php_evaluators *evaluators, const struct jl_walk *walk)
{
    evaluators->found.count = 0;
    for (size_t i = 0; i < walk->count; i++) {
        const struct jl_frame *frame = &walk->frames[i];
        bool has_caller = i + 1 < walk->count && frame[1].sp > frame[0].sp;
        if (!jl_frame_is_in(frame, evaluators->interpreter) &&
            !(has_caller && is_evaluator(evaluators, frame)))
            continue;
        JL_PUSH(&evaluators->found, i);
        if (has_caller && frame->pc.is_return && evaluators->frame_sizes.count < MAX_CALLS)
            JL_MUST(jl_map_put(&evaluators->frame_sizes, frame[1].pc.address,
                               frame[1].sp - frame[0].sp));
    }
}

/* A caller makes a frame current a little before it calls the evaluator, and until a little after.
 */
static bool is_between_runs(const struct jl_php_evaluators *evaluators, const struct jl_walk *walk)
{
    size_t end = evaluators->found.count ? evaluators->found.items[0] : walk->count;
    for (size_t i = 0; i < end; i++)
        if (is_in_caller(evaluators, &walk->frames[i]))
            return true;
    return false;
}

/* Compiled code calls stubs of its own, which have no names. */
static void hide_stubs(const struct jl_php_evaluators *evaluators, struct jl_pairing *pairing,
                       size_t index)
{
    while (index-- && is_generated(evaluators->host, &pairing->walk->frames[index]) &&
           !pairing->walk->frames[index].tag)
        jl_pairing_hide(pairing, index);
}

/* Like PHP's own backtraces, a fiber's stack goes on with the script that resumed it. */
static void add_resumers(struct jl_pairing *pairing)
{
    struct jl_walk *walk = pairing->walk;
    const struct jl_script_chain *chain = pairing->chain;
    size_t first = pairing->output->frames.count;
    if (!jl_pairing_has_runs(pairing) || walk->count == walk->capacity)
        return;
    const struct jl_script_run *last = &chain->runs.items[chain->runs.count - 1];
    for (size_t i = chain->runs.items[pairing->next_run].first; i < last->first + last->count; i++)
        jl_give_script_frame(walk, pairing->output, &chain->frames.items[i]);
    pairing->next_run = chain->runs.count;
    walk->frames[walk->count] = (struct jl_frame){.label = JL_LABEL_GAP, .method = JL_BY_RUNTIME};
    jl_runtime_hang_frames(pairing->output, first, true, &walk->frames[walk->count++]);
}

void jl_php_pair(const struct jl_php_evaluators *evaluators, const struct jl_php_chain *chain,
                 uint64_t own_frame, struct jl_walk *walk, struct jl_runtime_output *output,
                 enum jl_ending ending)
{
    struct jl_pairing pairing = {&chain->script, walk, output};
    const struct jl_script_run *runs = chain->script.runs.items;
    size_t count = evaluators->found.count, run_count = chain->own_run_count, idle = SIZE_MAX;
    bool are_counts_whole = ending == JL_END_ROOT && chain->script.is_whole;
    if (are_counts_whole ? run_count == count + 1 && is_between_runs(evaluators, walk)
                         : run_count > 1 && runs[1].anchor == own_frame)
        pairing.next_run++;
    /* An evaluator frees its last frame's variables after leaving it, and that can run scripts. */
    if (are_counts_whole && count == run_count + 1)
        idle = run_count && runs[0].anchor == own_frame;
    for (size_t i = 0; i < count; i++) {
        size_t index = evaluators->found.items[i];
        if (i != idle && pairing.next_run >= run_count)
            jl_pairing_replace_by_gap(&pairing, index);
        else if (i == idle || !jl_pairing_hang_run(&pairing, index, true))
            jl_pairing_hide(&pairing, index);
        hide_stubs(evaluators, &pairing, index);
    }
    if (ending == JL_END_ROOT && pairing.next_run == run_count)
        add_resumers(&pairing);
    jl_pairing_finish(&pairing);
}
