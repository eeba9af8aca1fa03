#include "runtimes/php/chain.h"

#include "runtimes/sampled_memory.h"

enum {
    WORD = 8,
    WAS_CALLED_FROM_C = 1 << 17, /* ZEND_CALL_TOP */
    IS_GENERATOR = 1 << 24,
    GENERATOR_SIZE = JL_PHP_GENERATOR_DELEGATE + WORD - JL_PHP_GENERATOR_FRAME,
    MAX_GENERATOR_SIZE = 512,
    MAX_FRAMES = 1 << 14
};

/* Before 8.4 a generator that waits in a "yield from" has already moved past it. */
static int64_t delegation_offset(const struct jl_php_layout *layout)
{
    return layout->minor < 4 ? -JL_PHP_OPLINE_SIZE : 0;
}

void jl_php_plan_chain(const struct jl_php_layout *layout, struct jl_plan_builder *plan)
{
    uint8_t frame = jl_plan_new_variable(plan), function = jl_plan_new_variable(plan);
    uint8_t opline = jl_plan_new_variable(plan), generator = jl_plan_new_variable(plan);
    struct jl_php_plan_scratch scratch = {.name = jl_plan_new_variable(plan)};
    scratch.class = jl_plan_new_variable(plan);
    scratch.file = jl_plan_new_variable(plan);
    scratch.number = jl_plan_new_variable(plan);
    struct jl_plan_label each = jl_plan_new_label(plan), no_function = jl_plan_new_label(plan);
    struct jl_plan_label each_generator = jl_plan_new_label(plan);
    struct jl_plan_label no_generator = jl_plan_new_label(plan);
    jl_plan_note(plan, JL_PLAN_ZERO, (int64_t)layout->current_frame, JL_PHP_TRACE_NUMBER + WORD);
    jl_plan_pick(plan, frame, 0);

    jl_plan_bind(plan, each);
    jl_plan_note(plan, frame, 0, JL_PHP_FRAME_SIZE);
    jl_plan_pick(plan, frame, JL_PHP_FRAME_CALLER);
    jl_plan_pick(plan, function, JL_PHP_FRAME_FUNCTION);
    jl_plan_jump_if_equal(plan, function, JL_PLAN_ZERO, 0, no_function);
    jl_plan_pick(plan, opline, JL_PHP_FRAME_OPLINE);
    jl_plan_note(plan, opline, JL_PHP_OPLINE_LINE, WORD);
    jl_php_plan_function(layout, plan, function, scratch, each);

    jl_plan_bind(plan, no_function);
    jl_plan_pick(plan, generator, JL_PHP_FRAME_THIS);
    jl_plan_bind(plan, each_generator);
    jl_plan_note(plan, generator, JL_PHP_GENERATOR_FRAME, GENERATOR_SIZE);
    jl_plan_pick(plan, generator, JL_PHP_GENERATOR_DELEGATE - JL_PHP_GENERATOR_FRAME);
    jl_plan_jump_if_equal(plan, generator, JL_PLAN_ZERO, 0, no_generator);
    jl_plan_pick(plan, function, 0);
    jl_plan_note(plan, function, 0, JL_PHP_FRAME_SIZE);
    jl_plan_pick(plan, function, JL_PHP_FRAME_FUNCTION);
    jl_plan_pick(plan, opline, JL_PHP_FRAME_OPLINE);
    jl_plan_note(plan, opline, JL_PHP_OPLINE_LINE + delegation_offset(layout), WORD);
    jl_php_plan_function(layout, plan, function, scratch, each_generator);

    jl_plan_bind(plan, no_generator);
    jl_plan_jump_if_below(plan, JL_PLAN_ZERO, frame, 0, each);
}

struct php_chain_reader {
    struct jl_php_finder *finder;
    struct jl_php_chain *chain;
    uint64_t anchor; /* of the run under way */
    size_t steps;
    bool is_in_resumer;
};

static void add_frame(struct php_chain_reader *reader, const struct jl_php_function *function,
                      uint64_t opline)
{
    struct jl_script_frame frame = {0};
    if (function->code)
        frame = (struct jl_script_frame){function->code->base.function,
                                         jl_php_line_of(reader->finder, function, opline),
                                         jl_php_tier_of(function)};
    JL_PUSH(&reader->chain->script.frames, frame);
}

/*
 * A frame with no function, inside a generator, stands for those that yield from the running one.
 * They belong to its run, which has just ended, and they are linked from the outermost inwards.
 */
static bool add_delegating_generators(struct php_chain_reader *reader, uint64_t generator)
{
    struct jl_php_finder *finder = reader->finder;
    struct jl_script_chain *script = &reader->chain->script;
    size_t first = script->frames.count;
    unsigned char links[GENERATOR_SIZE], fields[JL_PHP_FRAME_SIZE];
    for (;;) {
        if (reader->steps++ >= MAX_FRAMES ||
            !jl_php_read(finder, generator + JL_PHP_GENERATOR_FRAME, links, sizeof links))
            return false;
        generator = jl_word_in(links, JL_PHP_GENERATOR_DELEGATE - JL_PHP_GENERATOR_FRAME);
        if (!generator)
            break;
        if (!jl_php_read(finder, jl_word_in(links, 0), fields, sizeof fields))
            return false;
        struct jl_php_function function =
            jl_php_find_function(finder, jl_word_in(fields, JL_PHP_FRAME_FUNCTION));
        add_frame(reader, &function,
                  jl_word_in(fields, JL_PHP_FRAME_OPLINE) +
                      (uint64_t)delegation_offset(finder->layout));
    }
    for (size_t low = first, high = script->frames.count; low + 1 < high; low++, high--) {
        struct jl_script_frame outer = script->frames.items[low];
        script->frames.items[low] = script->frames.items[high - 1];
        script->frames.items[high - 1] = outer;
    }
    struct jl_script_run *run =
        script->runs.count ? &script->runs.items[script->runs.count - 1] : NULL;
    if (run && run->first + run->count == first)
        run->count = script->frames.count - run->first;
    return true;
}

static void take_frame(struct php_chain_reader *reader, uint64_t address,
                       const unsigned char *fields)
{
    struct jl_php_chain *chain = reader->chain;
    struct jl_php_function function =
        jl_php_find_function(reader->finder, jl_word_in(fields, JL_PHP_FRAME_FUNCTION));
    if (function.kind == JL_PHP_FIBER_ENTRY) {
        reader->is_in_resumer = true;
        return;
    }
    if (function.kind == JL_PHP_SCRIPT && !reader->anchor && !chain->script.runs.count) {
        chain->running_index = chain->script.frames.count;
        chain->running_function = function;
    }
    if (function.kind != JL_PHP_TRAMPOLINE)
        add_frame(reader, &function, jl_word_in(fields, JL_PHP_FRAME_OPLINE));
    if (function.kind == JL_PHP_BUILT_IN)
        return;
    if (!reader->anchor)
        reader->anchor = address;
    if (!(jl_word_in(fields, JL_PHP_FRAME_FLAGS) & WAS_CALLED_FROM_C))
        return;
    jl_script_chain_end_run(&chain->script, reader->anchor);
    reader->anchor = 0;
    chain->own_run_count += !reader->is_in_resumer;
}

static bool read_frames(struct php_chain_reader *reader)
{
    uint64_t address;
    unsigned char fields[JL_PHP_FRAME_SIZE];
    if (!jl_php_read(reader->finder, reader->finder->layout->current_frame, &address, WORD))
        return false;
    for (; address; address = jl_word_in(fields, JL_PHP_FRAME_CALLER)) {
        if (reader->steps++ >= MAX_FRAMES ||
            !jl_php_read(reader->finder, address, fields, sizeof fields))
            return false;
        uint64_t object = jl_word_in(fields, JL_PHP_FRAME_THIS);
        if (jl_word_in(fields, JL_PHP_FRAME_FUNCTION))
            take_frame(reader, address, fields);
        else if (address - object < MAX_GENERATOR_SIZE &&
                 !add_delegating_generators(reader, object))
            return false;
        /* A generator that is being resumed is made current before it is linked to its caller. */
        if ((jl_word_in(fields, JL_PHP_FRAME_FLAGS) & IS_GENERATOR) &&
            !jl_word_in(fields, JL_PHP_FRAME_CALLER))
            return false;
    }
    return true;
}

void jl_php_read_chain(struct jl_php_finder *finder, struct jl_php_chain *chain)
{
    struct php_chain_reader reader = {finder, chain};
    chain->script.frames.count = chain->script.runs.count = chain->own_run_count = 0;
    chain->running_function.code = NULL;
    chain->script.is_whole = read_frames(&reader);
    if (chain->script.is_whole || !chain->script.frames.count)
        return;
    /* The inner part of a chain that is too deep for a sample is worth showing, under a gap. */
    JL_PUSH(&chain->script.frames, (struct jl_script_frame){.is_several = true});
    jl_script_chain_end_run(&chain->script, reader.anchor);
    chain->own_run_count += !reader.is_in_resumer;
}
