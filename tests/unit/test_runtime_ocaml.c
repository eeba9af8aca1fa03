/* Which bytes OCaml's capture plan chooses. */
#include <inttypes.h>
#include <stdio.h>

#include "capture/plan_builder.h"
#include "helpers/made_host.h"
#include "unit.h"

extern const struct jl_runtime jl_ocaml_runtime;

enum {
    STATE_VARIABLE = 0x12ff0,
    STATE = 0x12000,
    FIBER = 0x14000,
    HANDLER = 0x14800,
    PARENT = 0x15000,
    PARENTS_HANDLER = 0x15800,
    C_STACK = 0x13100,
};

static const struct made_name names[] = {{"caml_state", STATE_VARIABLE}, {NULL}};

/* Runs the plan as plan.h defines it, and lists the ranges that it copies. */
static const char *copied_at(struct made_host *made, uint64_t sp)
{
    static char ranges[256];
    struct jl_plan_builder builder = {0};
    made->ops->plan_capture(made->state, &builder);
    assert_true(jl_plan_end_part(&builder));
    uint64_t values[JL_PLAN_VALUE_COUNT] = {[JL_PLAN_THREAD_POINTER] = MADE_STACK};
    values[made->host.cpu->sp] = sp;
    size_t length = 0;
    ranges[0] = '\0';
    for (unsigned at = 0, turns = 0; at < builder.step_count; turns++) {
        assert_true(turns < JL_PLAN_MAX_STEPS_RUN && length < sizeof ranges);
        struct jl_plan_step step = builder.plan.steps[at++];
        uint64_t *value = &values[step.value], sum = values[step.base] + step.offset;
        if (step.operation == JL_PLAN_SET)
            *value = sum;
        else if (step.operation == JL_PLAN_LOAD && !made->host.read(made, sum, value, 8))
            *value = 0;
        else if (step.operation == JL_PLAN_COPY && *value)
            length += snprintf(ranges + length, sizeof ranges - length, "%" PRIx64 "-%" PRIx64 " ",
                               *value, sum);
        else if (step.operation == JL_PLAN_JUMP_IF_BELOW && *value < sum)
            at = step.next;
    }
    return ranges;
}

static void test_the_live_part_of_each_fiber_is_copied(void **state)
{
    (void)state;
    for (uint64_t current_stack = 32; current_stack <= 40; current_stack += 8) { /* 5.0, later */
        struct made_host *made = made_host_create(&jl_ocaml_runtime, names);
        MADE_WORDS(made, STATE_VARIABLE, STATE);
        MADE_WORDS(made, STATE + current_stack, FIBER);
        MADE_WORDS(made, FIBER, 0x14700, 0, HANDLER);
        assert_string_equal(copied_at(made, 0x14600), "14600-14820 ");
        /* In C the saved stack pointer may be stale, so the copy begins further down. */
        assert_string_equal(copied_at(made, C_STACK), "14000-14820 ");

        MADE_WORDS(made, HANDLER + 24, PARENT);
        MADE_WORDS(made, PARENT, 0x15740, 0, PARENTS_HANDLER);
        assert_string_equal(copied_at(made, 0x14600), "14600-14820 15000-15008 15740-15820 ");

        MADE_WORDS(made, FIBER, FIBER + 0x9000, 0, FIBER + 0xa000);
        assert_string_equal(copied_at(made, C_STACK), "19000-1e020 ");
        made_host_destroy(made);
    }
}

static void test_nothing_is_copied_for_a_thread_with_no_ocaml(void **state)
{
    (void)state;
    struct made_host *made = made_host_create(&jl_ocaml_runtime, names);
    assert_string_equal(copied_at(made, C_STACK), "");
    made_host_destroy(made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_live_part_of_each_fiber_is_copied),
        cmocka_unit_test(test_nothing_is_copied_for_a_thread_with_no_ocaml),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
