#include "runtimes/python/pairing.h"

#include "base/text.h"

enum {
    MAX_CALLS = 4096
};

void jl_python_evaluator_init(struct jl_python_evaluator *evaluator,
                              const struct jl_runtime_host *host)
{
    *evaluator =
        (struct jl_python_evaluator){host,
                                     {jl_range_of_symbol(host, "_PyEval_EvalFrameDefault"),
                                      jl_range_of_symbol(host, "_PyEval_EvalFrameDefault.cold")}};
}

void jl_python_evaluator_deinit(struct jl_python_evaluator *evaluator)
{
    jl_map_deinit(&evaluator->calls);
}

static bool is_in_parts(const struct jl_python_evaluator *evaluator, const struct jl_frame *frame)
{
    return jl_frame_is_in(frame, evaluator->parts[0]) || jl_frame_is_in(frame, evaluator->parts[1]);
}

/* A stripped build has no symbol for the evaluator's cold part. */
static bool may_be_unnamed_part(const struct jl_python_evaluator *evaluator,
                                const struct jl_frame *frame)
{
    const struct jl_runtime_host *host = evaluator->host;
    struct jl_range range;
    uint64_t address = jl_pc_for_lookup(frame->pc);
    const char *binary = host->binary_at(host->context, address);
    if (!binary || binary != host->binary_at(host->context, evaluator->parts[0].start))
        return false;
    const char *name = host->raw_name_at(host->context, address, &range);
    return !name || jl_starts_with(name, "_PyEval_EvalFrameDefault");
}

static uint64_t call_key(const struct jl_frame *frame)
{
    return jl_hash_pair(frame[1].pc.address, frame[1].sp - frame[0].sp);
}

static bool is_evaluator(const struct jl_python_evaluator *evaluator, const struct jl_walk *walk,
                         size_t index)
{
    const struct jl_frame *frame = &walk->frames[index];
    return is_in_parts(evaluator, frame) ||
           (index + 1 < walk->count && jl_map_get(&evaluator->calls, call_key(frame)) &&
            may_be_unnamed_part(evaluator, frame));
}

size_t jl_python_count_evaluators(const struct jl_python_evaluator *evaluator,
                                  const struct jl_walk *walk)
{
    size_t count = 0;
    for (size_t i = 0; i < walk->count; i++)
        count += is_evaluator(evaluator, walk, i);
    return count;
}

static void replace_by_next_run(struct jl_python_evaluator *evaluator, struct jl_pairing *pairing,
                                size_t index)
{
    struct jl_frame *frame = &pairing->walk->frames[index];
    if (!jl_pairing_hang_run(pairing, index, true) || index + 1 == pairing->walk->count)
        return;
    if (frame->pc.is_return && evaluator->calls.count < MAX_CALLS)
        JL_MUST(jl_map_put(&evaluator->calls, call_key(frame), true));
    /* With -X perf the caller is a trampoline, which the perf map names after the same function. */
    if (!frame[1].label && !frame[1].tag &&
        evaluator->host->is_generated(evaluator->host->context, frame[1].pc.address))
        jl_pairing_hide(pairing, index + 1);
}

/* An evaluator has no run while it is being entered or left, and calls at most a stub then. */
static bool may_be_in_transit(const struct jl_walk *walk, size_t index)
{
    return !walk->frames[index].pc.is_return || index == 1;
}

/*
 * Before 3.11 runs are paired in order, so it matters whether the innermost evaluator has one. The
 * caller of an evaluator holds its frame, in a slot or in a register that the evaluator saves.
 */
static bool is_one_evaluator_early(const struct jl_python_evaluator *evaluator,
                                   const struct jl_pairing *pairing)
{
    const struct jl_walk *walk = pairing->walk;
    size_t run_count = pairing->chain->runs.count, seen = 0;
    for (size_t i = 0; i < walk->count; i++) {
        if (!is_evaluator(evaluator, walk, i))
            continue;
        if (!seen && !may_be_in_transit(walk, i))
            return false;
        if (seen++ < run_count)
            continue;
        uint64_t frame = run_count ? pairing->chain->runs.items[run_count - 1].anchor &
                                         ~(uint64_t)JL_PYTHON_PAUSED
                                   : 0;
        return !frame || jl_frame_holds_pointer(walk, i, frame) ||
               (i + 1 < walk->count && jl_frame_holds_pointer(walk, i + 1, frame));
    }
    return false;
}

/* If order is all there is, one evaluator that was not recognised would shift every run. */
static bool are_evaluators_missing(const struct jl_python_evaluator *evaluator,
                                   const struct jl_pairing *pairing, enum jl_ending ending)
{
    return ending <= JL_END_ROOT_AFTER_GAP &&
           jl_python_count_evaluators(evaluator, pairing->walk) < pairing->chain->runs.count;
}

static bool is_passing_throw(const struct jl_python_evaluator *evaluator,
                             const struct jl_pairing *pairing)
{
    size_t running = 0, run_count = pairing->chain->runs.count;
    for (size_t i = 0; i < run_count; i++)
        running += !jl_python_is_paused(&pairing->chain->runs.items[i]);
    return running < run_count && running == jl_python_count_evaluators(evaluator, pairing->walk);
}

/* A greenlet begins a chain of its own, on top of the stale native frames of another. */
static bool cut_at_greenlet(const struct jl_python_evaluator *evaluator, struct jl_walk *walk,
                            size_t from)
{
    const struct jl_runtime_host *host = evaluator->host;
    for (size_t i = from; i < walk->count && !is_evaluator(evaluator, walk, i); i++) {
        const char *path = host->binary_at(host->context, jl_pc_for_lookup(walk->frames[i].pc));
        if (path && jl_starts_with(jl_base_name(path), "_greenlet.")) {
            walk->count = i + 1;
            return true;
        }
    }
    return false;
}

static bool has_next_run(const struct jl_python_evaluator *evaluator,
                         const struct jl_pairing *pairing, size_t index, bool has_anchors,
                         bool is_known)
{
    if (!jl_pairing_has_runs(pairing))
        return false;
    if (!has_anchors)
        return is_known;
    const struct jl_walk *walk = pairing->walk;
    return jl_frame_holds_address(walk, index,
                                  pairing->chain->runs.items[pairing->next_run].anchor) &&
           (is_known ||
            (index + 1 < walk->count && may_be_unnamed_part(evaluator, &walk->frames[index])));
}

enum jl_ending jl_python_pair(struct jl_python_evaluator *evaluator, struct jl_script_chain *chain,
                              bool has_anchors, struct jl_walk *walk,
                              struct jl_runtime_output *output, enum jl_ending ending)
{
    struct jl_pairing pairing = {chain, walk, output};
    if (!has_anchors && is_passing_throw(evaluator, &pairing))
        jl_python_join_paused_runs(chain);
    bool is_hopeless =
        !has_anchors && (are_evaluators_missing(evaluator, &pairing, ending) || walk->has_gap);
    bool skips_first =
        !has_anchors && chain->is_whole && is_one_evaluator_early(evaluator, &pairing);
    bool may_lack_run = chain->is_whole;
    for (size_t i = 0; i < walk->count; i++) {
        bool is_known = is_evaluator(evaluator, walk, i);
        if (!is_hopeless && !(skips_first && may_lack_run) &&
            has_next_run(evaluator, &pairing, i, has_anchors, is_known)) {
            replace_by_next_run(evaluator, &pairing, i);
            if (pairing.next_run == chain->runs.count && chain->is_whole &&
                cut_at_greenlet(evaluator, walk, i + 1))
                return JL_END_ROOT;
            may_lack_run = false;
        } else if (is_known) {
            if (!may_lack_run || !may_be_in_transit(walk, i))
                jl_pairing_replace_by_gap(&pairing, i);
            may_lack_run = false;
        }
    }
    jl_pairing_finish(&pairing);
    return ending;
}
