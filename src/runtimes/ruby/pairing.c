#include "runtimes/ruby/pairing.h"

#include "runtimes/ruby/compiled.h"

enum {
    MIN_LOOP_SIZE = 4096, /* its cold part is smaller */
    MAX_DISPATCHERS = 2   /* native frames that only pass a call on */
};

#define NOWHERE SIZE_MAX

void jl_ruby_evaluator_init(struct jl_ruby_evaluator *evaluator, const struct jl_runtime_host *host)
{
    evaluator->entry = jl_range_of_symbol(host, "rb_vm_exec");
}

void jl_ruby_evaluator_deinit(struct jl_ruby_evaluator *evaluator)
{
    jl_map_deinit(&evaluator->dispatchers);
    jl_script_chain_deinit(&evaluator->chain);
}

static bool is_generated(const struct jl_ruby_vm *vm, const struct jl_frame *frame)
{
    return !frame->label && vm->host->is_generated(vm->host->context, jl_pc_for_lookup(frame->pc));
}

/* Bytecode holds addresses in the loop. The entry calls that or compiled code, and has a tag. */
void jl_ruby_learn_evaluator(struct jl_ruby_evaluator *evaluator, const struct jl_ruby_vm *vm,
                             const struct jl_ruby_frames *frames, const struct jl_walk *walk,
                             uint64_t tag)
{
    const struct jl_runtime_host *host = vm->host;
    struct jl_sampled_memory memory = {walk->memory, host};
    struct jl_range code;
    if (!evaluator->loop.end && frames->bytecode &&
        host->function_at(host->context, jl_sampled_word(&memory, frames->bytecode), &code) &&
        jl_range_holds(vm->binary.code, code.start) && code.end - code.start >= MIN_LOOP_SIZE)
        evaluator->loop = code;
    for (size_t i = 1; !evaluator->entry.end && i + 1 < walk->count; i++) {
        const struct jl_frame *frame = &walk->frames[i];
        if (jl_frame_holds_address(walk, i, tag) && jl_frame_is_in(frame, vm->binary.code) &&
            (jl_frame_is_in(frame - 1, evaluator->loop) || is_generated(vm, frame - 1)) &&
            host->function_at(host->context, jl_pc_for_lookup(frame->pc), &code))
            evaluator->entry = code;
    }
}

struct pairer {
    struct jl_ruby_evaluator *evaluator;
    struct jl_ruby_vm *vm;
    struct jl_ruby_frames *frames;
    struct jl_pairing pairing;
    size_t next_frame;
};

/* The native frames from one call of the evaluator up to the next inner one. */
struct stretch {
    size_t first, end; /* the evaluator is at the end, if there is one */
    size_t first_own;  /* from here on they are the evaluator's: its loop and compiled code */
    bool is_compiled;
};

static struct jl_frame *native(const struct pairer *pairer, size_t index)
{
    return &pairer->pairing.walk->frames[index];
}

static struct stretch stretch_from(const struct pairer *pairer, size_t first)
{
    const struct jl_ruby_vm *vm = pairer->vm;
    size_t count = pairer->pairing.walk->count, end = first;
    while (end < count && !jl_frame_is_in(native(pairer, end), pairer->evaluator->entry))
        end++;
    struct stretch stretch = {first, end, end};
    if (end == count)
        return stretch;
    size_t at = end;
    while (at > first && end - at < MAX_DISPATCHERS &&
           jl_frame_is_in(native(pairer, at - 1), vm->binary.code))
        at--;
    for (; at > first && !native(pairer, at - 1)->tag && is_generated(vm, native(pairer, at - 1));
         at--) {
        stretch.is_compiled = true;
        stretch.first_own = at - 1;
    }
    if (!stretch.is_compiled && end > first &&
        jl_frame_is_in(native(pairer, end - 1), pairer->evaluator->loop))
        stretch.first_own = end - 1;
    return stretch;
}

static void hide(struct pairer *pairer, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        jl_pairing_hide(&pairer->pairing, i);
}

/* The outermost frame of a function among some native frames. A tail call leaves none. */
static size_t find_function(const struct pairer *pairer, size_t first, size_t end,
                            struct jl_range code)
{
    for (size_t i = end; code.end && i-- > first;)
        if (jl_frame_is_in(native(pairer, i), code) &&
            (i + 1 == end || !native(pairer, i + 1)->tag))
            return i;
    return NOWHERE;
}

/*
 * Hides the frames that only pass a call from the evaluator to a C method. Where its function has
 * made a tail call, they are known from other samples.
 */
static void hide_dispatchers(struct pairer *pairer, struct stretch stretch, size_t function)
{
    struct jl_map *known = &pairer->evaluator->dispatchers;
    bool is_near = function != NOWHERE && stretch.first_own - function - 1 <= MAX_DISPATCHERS;
    for (size_t i = stretch.first_own;
         i-- > (function == NOWHERE ? stretch.first : function) + 1;) {
        const struct jl_frame *frame = native(pairer, i);
        if (!jl_map_get(known, frame->pc.address)) {
            if (!is_near || !jl_frame_is_in(frame, pairer->vm->binary.code))
                return;
            JL_MUST(jl_map_put(known, frame->pc.address, true));
        }
        jl_pairing_hide(&pairer->pairing, i);
    }
}

/* A C method goes inside the caller of its function, or else inside the last frame placed. */
static void place_c_methods(struct pairer *pairer, struct stretch stretch, size_t count)
{
    size_t walk_count = pairer->pairing.walk->count, last = stretch.first_own;
    struct jl_ruby_frame *methods = pairer->frames->list.items + pairer->next_frame;
    for (size_t i = count; i--;) {
        size_t found = find_function(pairer, stretch.first, last, methods[i].code);
        if (i + 1 == count && last < walk_count)
            hide_dispatchers(pairer, stretch, found);
        methods[i].native = last;
        if (found == NOWHERE)
            continue;
        if (methods[i].is_code_nameless)
            jl_pairing_hide(&pairer->pairing, found);
        methods[i].native = found + !methods[i].is_code_nameless;
        last = found;
    }
    for (size_t i = 0; i < count; i++)
        if (methods[i].native == walk_count)
            methods[i].native = i                            ? methods[i - 1].native
                                : stretch.first < walk_count ? stretch.first
                                                             : NOWHERE;
    pairer->next_frame += count;
}

static void place_ruby_frames(struct pairer *pairer, struct stretch stretch)
{
    struct jl_ruby_frames *frames = pairer->frames;
    size_t first = pairer->next_frame;
    hide(pairer, stretch.first_own, stretch.end + 1);
    if (!first && stretch.is_compiled)
        jl_ruby_place_in_compiled(pairer->vm, frames, native(pairer, stretch.first_own)->pc);
    for (bool is_done = false; !is_done && pairer->next_frame < frames->list.count;
         pairer->next_frame++) {
        struct jl_ruby_frame *frame = &frames->list.items[pairer->next_frame];
        frame->native = stretch.end;
        if (stretch.is_compiled && !frame->is_c_method &&
            (frame->began_compiled || pairer->next_frame == first))
            frame->script.tier = JL_TIER_OPTIMISED;
        is_done = frame->is_entry;
    }
}

/*
 * A run's first frame is pushed before its evaluator is called, and popped before that returns.
 * Gives the first native frame that may have a run.
 */
static size_t skip_transit(struct pairer *pairer)
{
    const struct jl_ruby_frames *frames = pairer->frames;
    size_t runs = 0, evaluators = 0, first = 0;
    for (size_t i = 0; i < frames->list.count; i++)
        runs += frames->list.items[i].is_entry;
    for (size_t i = 0; i < pairer->pairing.walk->count; i++)
        if (jl_frame_is_in(native(pairer, i), pairer->evaluator->entry) && !evaluators++)
            first = i;
    if (runs == evaluators + 1 && frames->list.items[0].is_entry && pairer->evaluator->entry.end)
        pairer->next_frame = 1;
    return evaluators == runs + 1 ? first + 1 : 0;
}

/* Without its evaluator there is no telling whether compiled code has left the first frame's pc
 * stale. */
static void drop_doubtful_line(struct pairer *pairer, struct stretch stretch)
{
    for (size_t i = stretch.first; i < stretch.end; i++)
        if (is_generated(pairer->vm, native(pairer, i)))
            pairer->frames->list.items[0].script.line = 0;
}

static void place_frames(struct pairer *pairer, size_t first_native)
{
    struct jl_ruby_frames *frames = pairer->frames;
    for (struct stretch stretch = stretch_from(pairer, first_native);;
         stretch = stretch_from(pairer, stretch.end + 1)) {
        size_t count = 0;
        while (pairer->next_frame + count < frames->list.count &&
               frames->list.items[pairer->next_frame + count].is_c_method)
            count++;
        if (count)
            place_c_methods(pairer, stretch, count);
        bool has_frames = pairer->next_frame < frames->list.count;
        if (stretch.end == pairer->pairing.walk->count) {
            if (has_frames && !pairer->next_frame)
                drop_doubtful_line(pairer, stretch);
            break;
        }
        if (has_frames)
            place_ruby_frames(pairer, stretch);
        else
            jl_pairing_replace_by_gap(&pairer->pairing, stretch.end);
    }
    for (size_t i = pairer->next_frame; i < frames->list.count; i++)
        frames->list.items[i].native = NOWHERE;
}

void jl_ruby_pair(struct jl_ruby_evaluator *evaluator, struct jl_ruby_vm *vm,
                  struct jl_ruby_sample sample)
{
    struct jl_script_chain *chain = &evaluator->chain;
    struct pairer pairer = {evaluator, vm, sample.frames, {chain, sample.walk, sample.output}};
    size_t first_native = sample.has_root && sample.frames->is_whole ? skip_transit(&pairer) : 0;
    size_t first = pairer.next_frame, count = sample.frames->list.count;
    const struct jl_ruby_frame *frames = sample.frames->list.items;
    place_frames(&pairer, first_native);
    chain->frames.count = chain->runs.count = 0;
    for (size_t i = first; i < count; i++) {
        size_t index = frames[i].native;
        JL_PUSH(&chain->frames, frames[i].script);
        if (i + 1 < count && frames[i + 1].native == index)
            continue;
        jl_script_chain_end_run(chain, index);
        if (index != NOWHERE)
            jl_pairing_hang_run(&pairer.pairing, index, native(&pairer, index)->tag != 0);
    }
    jl_pairing_finish(&pairer.pairing);
}
