#include "capture/plan_builder.h"
#include "unit.h"

enum {
    REGISTER = 7,
    FIRST = JL_PLAN_VARIABLE,
    SECOND,
    ZERO = JL_PLAN_ZERO,
    LIST_STEPS = 6
};

/* Copies each node of a list. It has a jump forwards, to its end, and one backwards. */
static bool add_list_part(struct jl_plan_builder *builder)
{
    uint8_t node = jl_plan_new_variable(builder), from = jl_plan_new_variable(builder);
    struct jl_plan_label done = jl_plan_new_label(builder), next = jl_plan_new_label(builder);
    jl_plan_load(builder, node, JL_PLAN_THREAD_POINTER, -16);
    jl_plan_bind(builder, next);
    jl_plan_jump_if_below(builder, node, REGISTER, 1, done);
    jl_plan_set(builder, from, node, -8);
    jl_plan_copy(builder, from, node, 32);
    jl_plan_load(builder, node, node, 24);
    jl_plan_jump(builder, next);
    jl_plan_bind(builder, done);
    return jl_plan_end_part(builder);
}

static const struct jl_plan two_lists = {{
    {JL_PLAN_LOAD, FIRST, JL_PLAN_THREAD_POINTER, 0, 0, -16},
    {JL_PLAN_JUMP_IF_BELOW, FIRST, REGISTER, 6, 0, 1},
    {JL_PLAN_SET, SECOND, FIRST, 0, 0, -8},
    {JL_PLAN_COPY, SECOND, FIRST, 0, 0, 32},
    {JL_PLAN_LOAD, FIRST, FIRST, 0, 0, 24},
    {JL_PLAN_JUMP_IF_BELOW, ZERO, ZERO, 1, 0, 1},

    {JL_PLAN_LOAD, FIRST, JL_PLAN_THREAD_POINTER, 0, 0, -16},
    {JL_PLAN_JUMP_IF_BELOW, FIRST, REGISTER, 12, 0, 1},
    {JL_PLAN_SET, SECOND, FIRST, 0, 0, -8},
    {JL_PLAN_COPY, SECOND, FIRST, 0, 0, 32},
    {JL_PLAN_LOAD, FIRST, FIRST, 0, 0, 24},
    {JL_PLAN_JUMP_IF_BELOW, ZERO, ZERO, 7, 0, 1},

    {JL_PLAN_END},
}};

static void add_copies(struct jl_plan_builder *builder, unsigned count)
{
    while (count--)
        jl_plan_copy(builder, REGISTER, REGISTER, 8);
}

static void test_a_part_leads_into_the_next(void **state)
{
    struct jl_plan_builder builder = {0};
    (void)state;
    assert_true(add_list_part(&builder));
    assert_true(add_list_part(&builder));
    assert_int_equal(builder.step_count, 2 * LIST_STEPS);
    assert_memory_equal(&builder.plan, &two_lists, sizeof two_lists);
}

static void test_a_plan_can_be_filled_to_its_last_step(void **state)
{
    struct jl_plan_builder builder = {0};
    (void)state;
    add_copies(&builder, JL_PLAN_MAX_STEPS - LIST_STEPS);
    assert_true(jl_plan_end_part(&builder));
    assert_true(add_list_part(&builder));
    assert_int_equal(builder.step_count, JL_PLAN_MAX_STEPS);
    assert_int_equal(builder.plan.steps[JL_PLAN_MAX_STEPS - LIST_STEPS + 1].next,
                     JL_PLAN_MAX_STEPS);
}

static void test_a_part_may_use_every_variable_and_label(void **state)
{
    struct jl_plan_builder builder = {0};
    (void)state;
    for (unsigned value = JL_PLAN_VARIABLE; value < JL_PLAN_VALUE_COUNT; value++)
        assert_int_equal(jl_plan_new_variable(&builder), value);
    for (unsigned i = 0; i < JL_PLAN_MAX_LABELS; i++)
        jl_plan_bind(&builder, jl_plan_new_label(&builder));
    assert_true(jl_plan_end_part(&builder));
}

static void one_step_too_many(struct jl_plan_builder *builder)
{
    add_copies(builder, JL_PLAN_MAX_STEPS - LIST_STEPS);
}

static void one_variable_too_many(struct jl_plan_builder *builder)
{
    for (unsigned value = JL_PLAN_VARIABLE; value <= JL_PLAN_VALUE_COUNT; value++)
        jl_plan_new_variable(builder);
}

static void one_label_too_many(struct jl_plan_builder *builder)
{
    for (unsigned i = 0; i < JL_PLAN_MAX_LABELS; i++)
        jl_plan_bind(builder, jl_plan_new_label(builder));
    jl_plan_new_label(builder);
}

static void unbound_label(struct jl_plan_builder *builder)
{
    jl_plan_jump(builder, jl_plan_new_label(builder));
}

static void label_bound_twice(struct jl_plan_builder *builder)
{
    struct jl_plan_label label = jl_plan_new_label(builder);
    jl_plan_bind(builder, label);
    jl_plan_bind(builder, label);
}

static void jump_to_another_parts_label(struct jl_plan_builder *builder)
{
    jl_plan_jump(builder, (struct jl_plan_label){0});
}

static void bind_another_parts_label(struct jl_plan_builder *builder)
{
    jl_plan_bind(builder, (struct jl_plan_label){0});
}

static void read_another_parts_variable(struct jl_plan_builder *builder)
{
    jl_plan_set(builder, jl_plan_new_variable(builder), SECOND, 0);
}

static void write_to_a_register(struct jl_plan_builder *builder)
{
    jl_plan_load(builder, REGISTER, ZERO, 0);
}

static void write_to_zero(struct jl_plan_builder *builder)
{
    jl_plan_set(builder, ZERO, ZERO, 1);
}

static void test_a_faulty_part_leaves_no_trace(void **state)
{
    static void (*const faults[])(struct jl_plan_builder *) = {
        one_step_too_many,        one_variable_too_many,
        one_label_too_many,       unbound_label,
        label_bound_twice,        jump_to_another_parts_label,
        bind_another_parts_label, read_another_parts_variable,
        write_to_a_register,      write_to_zero};
    (void)state;
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        struct jl_plan_builder builder = {0};
        assert_true(add_list_part(&builder));
        add_copies(&builder, 1);
        faults[i](&builder);
        assert_false(jl_plan_end_part(&builder));
        assert_true(add_list_part(&builder));
        assert_memory_equal(&builder.plan, &two_lists, sizeof two_lists);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_part_leads_into_the_next),
        cmocka_unit_test(test_a_plan_can_be_filled_to_its_last_step),
        cmocka_unit_test(test_a_part_may_use_every_variable_and_label),
        cmocka_unit_test(test_a_faulty_part_leaves_no_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
