/* CPython's line tables, and the moments that live tests meet only by chance. The layout is 3.10's.
 */
#include <stdio.h>

#include "helpers/made_host.h"
#include "runtimes/python/lines.h"
#include "unit.h"

extern const struct jl_runtime jl_python_runtime;

static void assert_lines(unsigned minor, struct jl_cursor table, const char *expected)
{
    struct jl_python_lines lines = {0};
    char text[128] = "";
    assert_true(jl_python_decode_lines(minor, table, 1, &lines));
    for (uint32_t offset = 0, last = 0, line; offset < 64; offset += 2, last = line) {
        if (!jl_python_line_at(&lines, offset, &line))
            line = 0;
        if (line != last)
            snprintf(strchr(text, '\0'), 16, "%u:%u ", offset, line);
    }
    assert_string_equal(text, expected);
    free(lines.ranges.items);
}

#define TABLE(text) jl_cursor_over(text, sizeof(text) - 1)

/* One function as three versions compile it, with the line starts that their `dis` gives. */
static void test_line_tables(void **state)
{
    (void)state;
    assert_lines(9, TABLE("\0\1\4\x7f\0\x7f\0\x2e\4\1\2\1\2\xff\6\2"),
                 "0:2 4:302 8:303 10:304 12:303 18:305 ");
    assert_lines(10, TABLE("\4\1\0\x7f\0\x7f\4\x2e\2\1\2\1\4\xff\4\xff\4\3"),
                 "0:2 4:302 8:303 10:304 12:303 16:302 20:305 24:0 ");
    assert_lines(13,
                 TABLE("\x80\0\xd8\6\7\x80\x21\xf6\x58\x09\0\x09\x0a\xdc\x08\x09\xd8\6\7\xf3\3\1"
                       "\x09\x09\x80\x41\xf7\3\0\x09\x0a\x88\1\xf0\6\0\x0a\x0b\x80\x28"),
                 "0:1 2:2 6:302 20:303 30:304 32:303 42:302 60:305 ");
}

enum {
    EVALUATOR = MADE_NATIVE_CODE,
    COLD = EVALUATOR + 0x800,
    CALLER = EVALUATOR + 0x400,
    THREAD_POINTER = 0x7000,
    THREAD = MADE_DATA + 0x100,
    OUTER_FRAME = MADE_DATA + 0x200,
    INNER_FRAME = MADE_DATA + 0x300,
    OUTER_CODE = MADE_DATA + 0x400,
    INNER_CODE = MADE_DATA + 0x800,
    NAME = 0x100, /* from its code, as are the next two */
    PATH = 0x200,
    LINES = 0x300,
    NATIVE_FRAME_SIZE = 64,
    MAX_FRAMES = 8
};

static const struct made_name names[] = {{"_PyRuntime", MADE_DATA},
                                         {"PyIter_Send", CALLER, 0x100},
                                         {"_PyEval_EvalFrameDefault", EVALUATOR, 0x100},
                                         {NULL}};

static void put_string(struct made_host *made, uint64_t address, const char *text)
{
    MADE_WORDS(made, address + 16, strlen(text), (uint64_t)text[0], 0x64);
    made_put(made, address + 48, text, strlen(text) + 1);
}

static void put_code(struct made_host *made, uint64_t code, const char *name)
{
    MADE_WORDS(made, code, 1);
    MADE_WORDS(made, code + 40, 10);
    MADE_WORDS(made, code + 104, code + PATH, code + NAME, code + LINES);
    put_string(made, code + NAME, name);
    put_string(made, code + PATH, "a.py");
    MADE_WORDS(made, code + LINES + 16, 2, 0, 0x0108);
}

static int set_up(void **state)
{
    struct made_host *made = *state = made_host_create(&jl_python_runtime, names);
    MADE_WORDS(made, THREAD + 24, INNER_FRAME);
    MADE_WORDS(made, THREAD + 176, THREAD_POINTER);
    MADE_WORDS(made, INNER_FRAME + 24, OUTER_FRAME, INNER_CODE);
    MADE_WORDS(made, OUTER_FRAME + 24, 0, OUTER_CODE);
    put_code(made, OUTER_CODE, "outer");
    put_code(made, INNER_CODE, "inner");
    return 0;
}

static int tear_down(void **state)
{
    made_host_destroy(*state);
    return 0;
}

/* What a plan notes of code that it has seen before: only the stamps. */
struct python_sample {
    unsigned char bytes[MADE_END - MADE_DATA];
    struct jl_piece stack, notes[16];
    struct jl_memory memory;
};

static void note(struct python_sample *sample, uint64_t address, size_t size)
{
    sample->notes[sample->memory.note_count++] =
        (struct jl_piece){address, size, sample->bytes + (address - MADE_DATA)};
}

static const struct jl_memory *take_sample(const struct made_host *made)
{
    static struct python_sample sample;
    memcpy(sample.bytes, made->bytes + (MADE_DATA - MADE_NATIVE_CODE), sizeof sample.bytes);
    sample.stack = (struct jl_piece){MADE_STACK, 0x1000, sample.bytes + (MADE_STACK - MADE_DATA)};
    sample.memory = (struct jl_memory){&sample.stack, 1, .notes = sample.notes};
    note(&sample, THREAD, 184);
    note(&sample, OUTER_FRAME, 0x200);
    for (uint64_t code = OUTER_CODE; code <= INNER_CODE; code += INNER_CODE - OUTER_CODE) {
        note(&sample, code + 40, 88);
        note(&sample, code + NAME + 16, 16);
        note(&sample, code + PATH + 12, 40);
        note(&sample, code + LINES + 16, 24);
    }
    return &sample.memory;
}

static void tell_frame(struct made_host *made, const struct jl_raw_frame *frame, FILE *text)
{
    static struct jl_frame_description description;
    description.gap = NULL;
    description.place_count = 0;
    assert_true(made->ops->symbolize(made->state, frame->object, frame->position, &description));
    if (description.gap)
        fprintf(text, "[%s] ", description.gap);
    else
        fprintf(text, "%s:%u ", description.places[0].function, description.places[0].line);
}

/* Native frames are letters, innermost first: Evaluator, its Cold part, and a dash for any other.
 */
static const char *stack_of(struct made_host *made, const struct jl_memory *sample,
                            const char *native)
{
    static char outcome[256];
    struct jl_frame frames[MAX_FRAMES];
    struct jl_walk walk = {made->host.cpu, sample, .frames = frames, .capacity = MAX_FRAMES};
    for (size_t i = 0; native[i]; i++) {
        uint64_t pc = native[i] == 'E' ? EVALUATOR : native[i] == 'C' ? COLD : CALLER;
        frames[walk.count++] =
            (struct jl_frame){{pc + 1, i > 0}, MADE_STACK + i * NATIVE_FRAME_SIZE};
    }
    struct jl_runtime_output output = {0};
    made->ops->interleave(made->state, &walk, THREAD_POINTER, &output, JL_END_ROOT);
    FILE *text = fmemopen(outcome, sizeof outcome, "w");
    for (size_t i = 0, given = 0; i < walk.count; i++) {
        if (!frames[i].tag)
            fprintf(text, "%c ", native[i]);
        for (; given < frames[i].tag >> 32; given++)
            tell_frame(made, &output.frames.items[given], text);
    }
    fclose(text);
    free(output.frames.items);
    assert_int_equal(walk.has_gap, strchr(outcome, '[') != NULL);
    return outcome;
}

#define ASSERT_STACK(native, expected) \
    assert_string_equal(stack_of(*state, take_sample(*state), native), expected)

static void test_an_evaluator_that_is_being_entered_has_no_frame(void **state)
{
    ASSERT_STACK("E-E-", "inner:11 - outer:11 - ");
    MADE_WORDS(*state, MADE_STACK + 4 * NATIVE_FRAME_SIZE, OUTER_FRAME);
    ASSERT_STACK("E-E-E-", "E - inner:11 - outer:11 - ");
}

static void test_the_cold_part_of_a_stripped_evaluator_is_learned(void **state)
{
    ASSERT_STACK("-C-E-", "- C - [Python frames] - [native frames] inner:11 outer:11 ");
    ASSERT_STACK("-E-E-", "- inner:11 - outer:11 - ");
    ASSERT_STACK("-C-E-", "- inner:11 - outer:11 - ");
}

static void test_code_with_the_same_pointers_is_told_apart(void **state)
{
    ASSERT_STACK("E-E-", "inner:11 - outer:11 - ");
    put_code(*state, INNER_CODE, "later");
    ASSERT_STACK("E-E-", "later:11 - outer:11 - ");
    MADE_WORDS(*state, INNER_CODE + LINES + 32, 0x0508);
    ASSERT_STACK("E-E-", "later:15 - outer:11 - ");
}

static void test_code_that_was_replaced_or_freed_since_the_sample_is_not_named(void **state)
{
    static const char expected[] = "[unconfirmed Python function] - outer:11 - ";
    const struct jl_memory *sample = take_sample(*state);
    put_code(*state, INNER_CODE, "later");
    assert_string_equal(stack_of(*state, sample, "E-E-"), expected);
    put_code(*state, INNER_CODE, "inner");
    MADE_WORDS(*state, INNER_CODE, 0x7f0000001000);
    assert_string_equal(stack_of(*state, sample, "E-E-"), expected);
}

static void test_a_position_outside_its_code_is_marked(void **state)
{
    MADE_WORDS(*state, OUTER_FRAME + 96, 4);
    ASSERT_STACK("E-E-", "inner:11 - [unconfirmed Python function] - ");
}

static void test_a_chain_that_was_not_copied_is_marked(void **state)
{
    MADE_WORDS(*state, INNER_FRAME + 24, MADE_DATA + 0xf00);
    ASSERT_STACK("E-E-", "inner:11 - [Python frames] - ");
    MADE_WORDS(*state, THREAD + 176, 0);
    ASSERT_STACK("E-E-", "[Python frames] - [Python frames] - ");
}

static void test_a_generator_that_passes_on_a_throw_has_no_evaluator(void **state)
{
    MADE_WORDS(*state, INNER_FRAME + 80, 1, MADE_DATA);
    ASSERT_STACK("--E-", "- - inner:11 outer:11 - ");
    ASSERT_STACK("-E-E-", "- inner:11 - outer:11 - ");
}

static void test_a_chain_that_ends_at_such_a_generator_is_marked(void **state)
{
    MADE_WORDS(*state, OUTER_FRAME + 80, 1, MADE_DATA);
    ASSERT_STACK("-E-E-", "- inner:11 - [Python frames] - ");
}

/* On AArch64 a thread's id lies below its thread pointer, by the size of the C library's block. */
static void test_an_id_may_lie_just_below_the_thread_pointer(void **state)
{
    static const char unknown[] = "[Python frames] - [Python frames] - ";
    struct made_host *made = *state;
    MADE_WORDS(made, THREAD + 176, THREAD_POINTER - 0x740);
    ASSERT_STACK("E-E-", unknown);
    made->ops->detach(made->state);
    made->host.cpu = jl_cpu_for(JL_ARCH_AARCH64);
    made->state = made->ops->attach(&made->host);
    ASSERT_STACK("E-E-", "inner:11 - outer:11 - ");
    MADE_WORDS(made, THREAD + 176, THREAD_POINTER - 0x4740);
    ASSERT_STACK("E-E-", unknown);
}

#define WITH_PROCESS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_line_tables),
        WITH_PROCESS(test_an_evaluator_that_is_being_entered_has_no_frame),
        WITH_PROCESS(test_the_cold_part_of_a_stripped_evaluator_is_learned),
        WITH_PROCESS(test_code_with_the_same_pointers_is_told_apart),
        WITH_PROCESS(test_code_that_was_replaced_or_freed_since_the_sample_is_not_named),
        WITH_PROCESS(test_a_position_outside_its_code_is_marked),
        WITH_PROCESS(test_a_chain_that_was_not_copied_is_marked),
        WITH_PROCESS(test_a_generator_that_passes_on_a_throw_has_no_evaluator),
        WITH_PROCESS(test_a_chain_that_ends_at_such_a_generator_is_marked),
        WITH_PROCESS(test_an_id_may_lie_just_below_the_thread_pointer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
