#include "runtimes/python/pairing.h"

#include "base/text.h"

enum {
    WORD = 8,
    MAX_CALLS = 4096,
    MAX_FRAME_SIZE = 64 << 10
};

static struct jl_range range_of(const struct jl_runtime_host *host, const char *symbol)
{
    struct jl_range range = {0};
    uint64_t address = host->find_symbol(host->context, symbol);
    return address && host->raw_name_at(host->context, address, &range) ? range
                                                                        : (struct jl_range){0};
}

void jl_python_evaluator_init(struct jl_python_evaluator *evaluator,
                              const struct jl_runtime_host *host)
{
    *evaluator = (struct jl_python_evaluator){host,
                                              {range_of(host, "_PyEval_EvalFrameDefault"),
                                               range_of(host, "_PyEval_EvalFrameDefault.cold")}};
}

void jl_python_evaluator_deinit(struct jl_python_evaluator *evaluator)
{
    jl_map_deinit(&evaluator->calls);
}

static bool is_in_parts(const struct jl_python_evaluator *evaluator, const struct jl_frame *frame)
{
    uint64_t address = jl_pc_for_lookup(frame->pc);
    return frame->pc.address && (jl_range_holds(evaluator->parts[0], address) ||
                                 jl_range_holds(evaluator->parts[1], address));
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

struct pairing {
    struct jl_python_evaluator *evaluator;
    const struct jl_python_chain *chain;
    struct jl_walk *walk;
    struct jl_runtime_output *output;
    size_t next_run;
};

static void give_gap(struct pairing *pairing, enum jl_python_gap gap)
{
    jl_give_frame(pairing->output, 0, gap, 0);
    pairing->walk->has_gap = true;
}

static void give_next_run(struct pairing *pairing)
{
    const struct jl_python_run *run = &pairing->chain->runs.items[pairing->next_run++];
    for (size_t i = run->first; i < run->first + run->count; i++) {
        const struct jl_python_frame *frame = &pairing->chain->frames.items[i];
        if (frame->function)
            jl_give_frame(pairing->output, frame->function->id, frame->line, 0);
        else
            give_gap(pairing, JL_PYTHON_GAP_CODE);
    }
}

static void replace_by_next_run(struct pairing *pairing, size_t index)
{
    struct jl_python_evaluator *evaluator = pairing->evaluator;
    struct jl_frame *frame = &pairing->walk->frames[index];
    size_t first = pairing->output->frames.count;
    give_next_run(pairing);
    if (pairing->output->frames.count == first)
        return;
    jl_runtime_hang_frames(pairing->output, first, true, frame);
    if (index + 1 == pairing->walk->count)
        return;
    if (frame->pc.is_return && evaluator->calls.count < MAX_CALLS)
        JL_MUST(jl_map_put(&evaluator->calls, call_key(frame), true));
    /* With -X perf the caller is a trampoline, which the perf map names after the same function. */
    if (!frame[1].label && !frame[1].tag &&
        evaluator->host->is_generated(evaluator->host->context, frame[1].pc.address))
        jl_runtime_hang_frames(pairing->output, pairing->output->frames.count, true, frame + 1);
}

static void replace_by_gap(struct pairing *pairing, size_t index)
{
    size_t first = pairing->output->frames.count;
    give_gap(pairing, JL_PYTHON_GAP_FRAMES);
    jl_runtime_hang_frames(pairing->output, first, true, &pairing->walk->frames[index]);
}

static bool holds_address(const struct jl_walk *walk, size_t index, uint64_t address)
{
    uint64_t sp = walk->frames[index].sp;
    uint64_t size = index + 1 < walk->count ? walk->frames[index + 1].sp - sp : MAX_FRAME_SIZE;
    return address - sp < JL_MIN(size, (uint64_t)MAX_FRAME_SIZE);
}

static bool holds_pointer(const struct jl_walk *walk, size_t index, uint64_t pointer)
{
    uint64_t word;
    for (uint64_t at = walk->frames[index].sp;
         holds_address(walk, index, at) && jl_memory_word(walk->memory, at, &word); at += WORD)
        if (word == pointer)
            return true;
    return false;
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
static bool is_one_evaluator_early(const struct pairing *pairing)
{
    const struct jl_walk *walk = pairing->walk;
    size_t run_count = pairing->chain->runs.count, seen = 0;
    for (size_t i = 0; i < walk->count; i++) {
        if (!is_evaluator(pairing->evaluator, walk, i))
            continue;
        if (!seen && !may_be_in_transit(walk, i))
            return false;
        if (seen++ < run_count)
            continue;
        uint64_t frame = run_count ? pairing->chain->runs.items[run_count - 1].anchor : 0;
        return !frame || holds_pointer(walk, i, frame) ||
               (i + 1 < walk->count && holds_pointer(walk, i + 1, frame));
    }
    return false;
}

/* If order is all there is, one evaluator that was not recognised would shift every run. */
static bool are_evaluators_missing(const struct pairing *pairing, enum jl_ending ending)
{
    return ending <= JL_END_ROOT_AFTER_GAP &&
           jl_python_count_evaluators(pairing->evaluator, pairing->walk) <
               pairing->chain->runs.count;
}

static bool is_passing_throw(const struct pairing *pairing)
{
    size_t running = 0, run_count = pairing->chain->runs.count;
    for (size_t i = 0; i < run_count; i++)
        running += !pairing->chain->runs.items[i].is_paused;
    return running < run_count &&
           running == jl_python_count_evaluators(pairing->evaluator, pairing->walk);
}

/* A greenlet begins a chain of its own, on top of the stale native frames of another. */
static bool cut_at_greenlet(struct pairing *pairing, size_t from)
{
    const struct jl_runtime_host *host = pairing->evaluator->host;
    struct jl_walk *walk = pairing->walk;
    for (size_t i = from; i < walk->count && !is_evaluator(pairing->evaluator, walk, i); i++) {
        const char *path = host->binary_at(host->context, jl_pc_for_lookup(walk->frames[i].pc));
        if (path && jl_starts_with(jl_base_name(path), "_greenlet.")) {
            walk->count = i + 1;
            return true;
        }
    }
    return false;
}

/* Runs that have no native frame still show who called, beyond a mark. */
static void append_remaining_runs(struct pairing *pairing)
{
    const struct jl_python_chain *chain = pairing->chain;
    struct jl_walk *walk = pairing->walk;
    size_t first = pairing->output->frames.count;
    give_gap(pairing, JL_PYTHON_GAP_NATIVE);
    if (walk->count == walk->capacity)
        return;
    while (pairing->next_run < chain->runs.count)
        give_next_run(pairing);
    jl_walk_add_gap(walk);
    jl_runtime_hang_frames(pairing->output, first, true, &walk->frames[walk->count - 1]);
}

static bool has_next_run(const struct pairing *pairing, size_t index, bool has_anchors,
                         bool is_known)
{
    if (pairing->next_run == pairing->chain->runs.count)
        return false;
    if (!has_anchors)
        return is_known;
    const struct jl_walk *walk = pairing->walk;
    return holds_address(walk, index, pairing->chain->runs.items[pairing->next_run].anchor) &&
           (is_known || (index + 1 < walk->count &&
                         may_be_unnamed_part(pairing->evaluator, &walk->frames[index])));
}

enum jl_ending jl_python_pair(struct jl_python_evaluator *evaluator, struct jl_python_chain *chain,
                              bool has_anchors, struct jl_walk *walk,
                              struct jl_runtime_output *output, enum jl_ending ending)
{
    struct pairing pairing = {evaluator, chain, walk, output};
    if (is_passing_throw(&pairing))
        jl_python_join_paused_runs(chain);
    bool is_hopeless = !has_anchors && (are_evaluators_missing(&pairing, ending) || walk->has_gap);
    bool skips_first = !has_anchors && chain->is_whole && is_one_evaluator_early(&pairing);
    bool may_lack_run = chain->is_whole;
    for (size_t i = 0; i < walk->count; i++) {
        bool is_known = is_evaluator(evaluator, walk, i);
        if (!is_hopeless && !(skips_first && may_lack_run) &&
            has_next_run(&pairing, i, has_anchors, is_known)) {
            replace_by_next_run(&pairing, i);
            if (pairing.next_run == chain->runs.count && chain->is_whole &&
                cut_at_greenlet(&pairing, i + 1))
                return JL_END_ROOT;
            may_lack_run = false;
        } else if (is_known) {
            if (!may_lack_run || !may_be_in_transit(walk, i))
                replace_by_gap(&pairing, i);
            may_lack_run = false;
        }
    }
    if (pairing.next_run < chain->runs.count)
        append_remaining_runs(&pairing);
    return ending;
}
