#include "runtimes/python/chain.h"

#include "capture/plan_builder.h"

enum {
    WORD = 8,
    OWNED_BY_EVALUATOR = 3, /* and above: from 3.12, a frame on the C stack that ends a run */
    MAX_THREAD_STATE = 512, /* which holds the outermost _PyCFrame */
    MAX_FRAMES = 1 << 14
};

static uint32_t first_field(const struct jl_python_layout *layout)
{
    return JL_MIN(layout->frame.previous, layout->frame.code);
}

static uint32_t size_of_fields(const struct jl_python_layout *layout)
{
    uint32_t last = JL_MAX(JL_MAX(layout->frame.previous, layout->frame.code),
                           JL_MAX(layout->frame.position, layout->frame.copy_index));
    return JL_MAX(last, layout->frame.owner) / WORD * WORD + WORD - first_field(layout);
}

void jl_python_plan_chain(const struct jl_python_layout *layout, struct jl_plan_builder *plan)
{
    uint8_t frame = jl_plan_new_variable(plan), code = jl_plan_new_variable(plan);
    uint8_t outermost = jl_plan_new_variable(plan), next = jl_plan_new_variable(plan);
    uint8_t copy_index = jl_plan_new_variable(plan);
    struct jl_plan_label each = jl_plan_new_label(plan), done = jl_plan_new_label(plan);
    struct jl_plan_label is_python = jl_plan_new_label(plan);
    uint32_t start = first_field(layout), owner_shift = layout->frame.owner % WORD * 8;
    jl_plan_pick(plan, next, layout->thread.frame);
    if (jl_python_has_cframes(layout))
        jl_plan_load(plan, next, next, layout->cframe.frame);
    struct jl_python_code_plan codes = jl_python_begin_code_plan(plan);
    jl_plan_set(plan, outermost, JL_PLAN_ZERO, 0);

    jl_plan_bind(plan, each);
    jl_plan_jump_if_equal(plan, next, JL_PLAN_ZERO, 0, done);
    jl_plan_set(plan, frame, next, 0);
    jl_plan_note(plan, frame, start, size_of_fields(layout));
    jl_plan_pick(plan, next, layout->frame.previous - start);
    if (layout->frame.owner) {
        jl_plan_pick(plan, code, layout->frame.owner / WORD * WORD - start);
        jl_plan_and(plan, code, code, UINT64_C(0xff) << owner_shift);
        jl_plan_jump_if_below(plan, code, JL_PLAN_ZERO, (int64_t)OWNED_BY_EVALUATOR << owner_shift,
                              is_python);
        jl_plan_jump(plan, each);
    }
    jl_plan_bind(plan, is_python);
    jl_plan_set(plan, outermost, frame, 0);
    jl_plan_pick(plan, code, layout->frame.code - start);
    if (layout->minor >= 14)
        jl_plan_and(plan, code, code, ~(uint64_t)JL_PYTHON_STACK_REF_TAGS);
    if (layout->frame.copy_index) {
        jl_plan_pick(plan, copy_index, layout->frame.copy_index - start);
        jl_plan_and(plan, copy_index, copy_index, UINT32_MAX);
    }
    jl_python_plan_code(layout, plan, codes, code, copy_index);
    jl_plan_jump(plan, each);

    jl_plan_bind(plan, done);
    jl_plan_note(plan, outermost, layout->frame.locals, WORD);
}

struct chain_reader {
    struct jl_python_code_finder *finder;
    struct jl_script_chain *chain;
    uint64_t thread_state, next, outermost;
    size_t run_start, steps;
};

static void end_run(struct chain_reader *reader, uint64_t anchor)
{
    jl_script_chain_end_run(reader->chain, anchor);
    reader->run_start = reader->chain->frames.count;
}

static void add_frame(struct chain_reader *reader, const unsigned char *fields)
{
    const struct jl_python_layout *layout = reader->finder->sample->layout;
    struct jl_python_code *code =
        jl_python_find_code(reader->finder, jl_word_in(fields, layout->frame.code) &
                                                ~(uint64_t)JL_PYTHON_STACK_REF_TAGS);
    struct jl_script_frame frame = {.tier = JL_TIER_INTERPRETED};
    uint32_t copy_index = 0;
    if (code && !code->base.function)
        return;
    if (layout->frame.copy_index)
        memcpy(&copy_index, fields + layout->frame.copy_index, sizeof copy_index);
    if (code &&
        jl_python_find_line(reader->finder, code, jl_word_in(fields, layout->frame.position),
                            copy_index, &frame.line))
        frame.function = code->base.function;
    JL_PUSH(&reader->chain->frames, frame);
}

static bool is_paused_generator(const struct jl_python_layout *layout, const unsigned char *fields)
{
    uint64_t saved = jl_word_in(fields, layout->frame.saved_stack);
    return jl_word_in(fields, layout->frame.generator) &&
           (layout->minor == 9 ? saved != 0 : (int32_t)saved >= 0);
}

/* Returns false if the frame is not in the sample. */
static bool take_frame(struct chain_reader *reader)
{
    struct jl_python_memory *sample = reader->finder->sample;
    const struct jl_python_layout *layout = sample->layout;
    unsigned char fields[JL_PYTHON_MAX_FRAME_FIELD + WORD];
    uint64_t address = reader->next;
    uint32_t start = first_field(layout);
    if (reader->steps++ == MAX_FRAMES ||
        !jl_python_read(sample, address + start, fields + start, size_of_fields(layout)))
        return false;
    reader->next = jl_word_in(fields, layout->frame.previous);
    if (layout->frame.owner && fields[layout->frame.owner] >= OWNED_BY_EVALUATOR) {
        end_run(reader, address);
        return true;
    }
    add_frame(reader, fields);
    reader->outermost = address;
    if (layout->minor < 11)
        end_run(reader, address | (is_paused_generator(layout, fields) ? JL_PYTHON_PAUSED : 0));
    return true;
}

static bool read_frame_of_cframe(struct chain_reader *reader, uint64_t cframe, uint64_t *frame)
{
    struct jl_python_memory *sample = reader->finder->sample;
    *frame = 0;
    return cframe - reader->thread_state < MAX_THREAD_STATE ||
           jl_python_read(sample, cframe + sample->layout->cframe.frame, frame, sizeof *frame);
}

/* In 3.11 a run reaches from one _PyCFrame's current frame to the next one's. */
static bool read_runs_by_cframe(struct chain_reader *reader, uint64_t cframe)
{
    struct jl_python_memory *sample = reader->finder->sample;
    while (reader->next && reader->steps++ < MAX_FRAMES) {
        uint64_t outer = jl_python_word(sample, cframe + sample->layout->cframe.previous), end;
        if (!read_frame_of_cframe(reader, outer, &end))
            return false;
        while (reader->next != end)
            if (!take_frame(reader))
                return false;
        end_run(reader, cframe);
        cframe = outer;
    }
    return !reader->next;
}

static bool read_runs(struct chain_reader *reader)
{
    struct jl_python_memory *sample = reader->finder->sample;
    const struct jl_python_layout *layout = sample->layout;
    uint64_t first;
    if (!jl_python_read(sample, reader->thread_state + layout->thread.frame, &first, sizeof first))
        return false;
    reader->next = first;
    if (jl_python_has_cframes(layout) && !read_frame_of_cframe(reader, first, &reader->next))
        return false;
    if (layout->minor == 11)
        return read_runs_by_cframe(reader, first);
    while (reader->next)
        if (!take_frame(reader))
            return false;
    return reader->run_start == reader->chain->frames.count;
}

void jl_python_read_chain(struct jl_python_code_finder *finder, uint64_t thread_state,
                          struct jl_python_chain *python_chain)
{
    struct jl_script_chain *chain = &python_chain->script;
    struct chain_reader reader = {finder, chain, thread_state};
    chain->frames.count = chain->runs.count = 0;
    chain->is_whole = thread_state && read_runs(&reader);
    /* In 3.15 every chain ends in an empty run, which has no evaluator. */
    if (finder->sample->layout->minor >= 15 && chain->runs.count &&
        !chain->runs.items[chain->runs.count - 1].count)
        chain->runs.count--;
    /* 3.9 does not link a generator that passes on a throw to its caller. */
    while (finder->sample->layout->minor < 11 && chain->runs.count &&
           jl_python_is_paused(&chain->runs.items[chain->runs.count - 1])) {
        chain->runs.count--;
        chain->is_whole = false;
    }
    python_chain->outermost_self = 0;
    if (chain->is_whole && reader.outermost)
        python_chain->outermost_self =
            jl_python_word(finder->sample,
                           reader.outermost + finder->sample->layout->frame.locals) &
            ~(uint64_t)JL_PYTHON_STACK_REF_TAGS;
}

void jl_python_join_paused_runs(struct jl_script_chain *chain)
{
    size_t kept = 0, first = 0;
    for (size_t i = 0; i < chain->runs.count; i++) {
        struct jl_script_run run = chain->runs.items[i];
        if (jl_python_is_paused(&run))
            continue;
        size_t end = run.first + run.count;
        chain->runs.items[kept++] = (struct jl_script_run){first, end - first, run.anchor};
        first = end;
    }
    chain->runs.count = kept;
}
