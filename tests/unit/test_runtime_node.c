/* V8's interpreted frames, named by a perf map where the heap cannot be read. */
#include "helpers/made_host.h"
#include "unit.h"

extern const struct jl_runtime jl_node_runtime;

enum {
    BUILTIN = 0x10000,
    COPY_OF_BUILTIN = 0x11000,
    COMPILED = 0x11100,
    ARRAY = 0x12001, /* tagged; its bytecode follows a header */
    SP = 0x13000,
    FP = 0x13080,
};

static const struct made_name names[] = {
    {"Builtins_InterpreterEntryTrampoline", BUILTIN, 0x100},
    {"Builtin:InterpreterEntryTrampoline", COPY_OF_BUILTIN, 0x100},
    {"JS:*fast /a.js:9:1", COMPILED, 0x100},
    {"JS:~slow /a.js:1:1", 0x12036, 0x200},
    {NULL}};

#define SMALL_INTEGER(value) ((uint64_t)(value) << 32)

static void test_a_frame_stands_for_its_bytecode(void **state)
{
    (void)state;
    for (uint64_t slot = 24; slot <= 32; slot += 8) {
        struct made_host *made = made_host_create(&jl_node_runtime, names);
        MADE_WORDS(made, FP - slot - 8, SMALL_INTEGER(0x40), ARRAY);
        ASSERT_STEP(made, "as 12041; left to others", BUILTIN + 0x100, SP, FP, COMPILED);
        ASSERT_STEP(made, "as 12041; left to others", COPY_OF_BUILTIN + 9, SP, FP, COMPILED);
        ASSERT_STEP(made, "left to others", BUILTIN + 9, SP, MADE_UNKNOWN, COMPILED);
        ASSERT_STEP(made, "left to others", BUILTIN + 9, SP, FP); /* it may have no frame yet */
        ASSERT_STEP(made, "left to others", COMPILED + 9, SP, FP, BUILTIN);
        made_host_destroy(made);
    }
}

static void test_slots_that_lead_to_no_named_bytecode_give_no_frame(void **state)
{
    static const uint64_t slots[][2] = {
        {SMALL_INTEGER(0x40), ARRAY - 1},      /* no object */
        {SMALL_INTEGER(0x40) | 1, ARRAY},      /* no offset */
        {SMALL_INTEGER(0x40), ARRAY + 0x100},  /* moved to where another array was */
        {SMALL_INTEGER(0x140), ARRAY - 0x100}, /* moved to just before that */
        {SMALL_INTEGER(0x40), ARRAY + 0x800},  /* moved to where nothing is named */
        {SMALL_INTEGER(0x40), COMPILED - 7},   /* machine code */
    };
    (void)state;
    struct made_host *made = made_host_create(&jl_node_runtime, names);
    for (size_t i = 0; i < JL_COUNT_OF(slots); i++) {
        made_put(made, FP - 40, slots[i], sizeof slots[i]);
        ASSERT_STEP(made, "left to others", BUILTIN + 9, SP, FP, COMPILED);
    }
    made_host_destroy(made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_frame_stands_for_its_bytecode),
        cmocka_unit_test(test_slots_that_lead_to_no_named_bytecode_give_no_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
