/* The names of frames and threads as code, processes and periods come and go. */
#include "helpers/made_replay.h"
#include "support/clock.h"
#include "unit.h"

enum {
    CHILD = MADE_PID + 1,
    OTHER = MADE_JIT + 0x100
};

static struct made_replay made;

static int begin(void **state)
{
    (void)state;
    made_begin(&made, JL_ARCH_X86_64);
    return 0;
}

/* In code with a frame record, which the binary's root has called. */
static void sample_in(uint64_t code)
{
    SAMPLE(&made, code + 4, made_slot(0), .stack = WORDS(0, made_return(&made, MADE_START)));
}

static void sample_native(void)
{
    sample_in(made_entry(MADE_FRAMED));
}

static struct made_load code(uint64_t address, const char *name)
{
    return (struct made_load){address, name, MADE_FRAMED};
}

static void a_dump_names_a_reused_address_by_time(void **state)
{
    (void)state;
    made_load(&made, code(MADE_JIT, "first"));
    sample_in(MADE_JIT);
    made_load(&made, code(MADE_JIT, "second"));
    sample_in(MADE_JIT);
    made_assert_stacks(&made, "app;start;first (root)\n"
                              "app;start;second (root)\n");
}

static void a_map_names_a_reused_address_by_when_its_lines_came(void **state)
{
    (void)state;
    made_map_line(&made, MADE_JIT, "first");
    sample_in(MADE_JIT);
    made_map_line(&made, MADE_JIT, "second");
    sample_in(MADE_JIT);
    made_assert_stacks(&made, "app;start;first (root)\n"
                              "app;start;second (root)\n");
}

static void two_lines_that_come_late_for_one_address_leave_a_doubt(void **state)
{
    (void)state;
    sample_in(MADE_JIT);
    made_map_line(&made, MADE_JIT, "first");
    made_map_line(&made, MADE_JIT, "second");
    made_assert_stacks(&made, "app;start;second (root) doubtful\n");
}

static void a_late_map_names_earlier_samples(void **state)
{
    (void)state;
    sample_in(MADE_JIT);
    sample_in(OTHER);
    made_catch_up(&made);
    sample_native();
    made_map_line(&made, MADE_JIT, "late");
    made_assert_stacks(&made, "app;start;late (root)\n"
                              "app;start;[jit 0x10000000] (root)\n"
                              "app;start;framed (root)\n");
}

static void a_buffered_dump_corrects_earlier_samples(void **state)
{
    (void)state;
    made_load(&made, code(MADE_JIT, "first"));
    sample_in(MADE_JIT);
    made_buffer_load(&made, code(MADE_JIT, "second"));
    sample_in(MADE_JIT);
    made_catch_up(&made);
    made_buffer_load(&made, code(MADE_JIT, "third"));
    sample_in(MADE_JIT);
    made_flush_dump(&made);
    made_assert_stacks(&made, "app;start;first (root)\n"
                              "app;start;second (root)\n"
                              "app;start;third (root)\n");
}

static void a_child_inherits_names_as_they_were_at_the_fork(void **state)
{
    (void)state;
    made_map_line(&made, MADE_JIT, "shared");
    sample_in(MADE_JIT);
    made_fork(&made, CHILD);
    sample_in(MADE_JIT);
    made_map_line(&made, MADE_JIT, "parents");
    sample_in(MADE_JIT);
    made.pid = CHILD;
    sample_in(MADE_JIT);
    made_map_line(&made, MADE_JIT, "childs");
    sample_in(MADE_JIT);
    made.pid = MADE_PID;
    sample_in(MADE_JIT);
    made_assert_stacks(&made, "app;start;shared (root)\n"
                              "app;start;shared (root)\n"
                              "app;start;parents (root)\n"
                              "app;start;shared (root)\n"
                              "app;start;childs (root)\n"
                              "app;start;parents (root)\n");
}

static void inherited_names_outlive_the_parent_and_a_period(void **state)
{
    (void)state;
    made_load(&made, code(MADE_JIT, "shared"));
    made_fork(&made, CHILD);
    made_load(&made, code(MADE_JIT, "parents"));
    made_event(&made, (struct jl_event){JL_EVENT_EXIT});
    made.pid = CHILD;
    for (int i = 0; i < 2; i++) {
        made.time += 5 * JL_SECOND;
        sample_native();
        made_catch_up(&made);
    }
    sample_in(MADE_JIT);
    made_assert_periods(&made, "app;start;framed (root)\n--\n"
                               "app;start;framed (root)\n--\n"
                               "app;start;shared (root)\n");
}

static void an_exec_ends_all_names(void **state)
{
    (void)state;
    made_load(&made, code(MADE_JIT, "old"));
    sample_in(MADE_JIT);
    made_exec(&made, "next");
    made_map_binary(&made, "next_");
    sample_in(MADE_JIT);
    made_assert_stacks(&made, "app;start;old (root)\n"
                              "next;next_start;[jit 0x10000000] (root)\n");
}

static void a_rename_holds_from_then_on_and_for_one_thread(void **state)
{
    (void)state;
    struct made_sample in_thread = {made_entry(MADE_START), .tid = CHILD};
    made_event(&made, (struct jl_event){JL_EVENT_FORK, .tid = CHILD, .fork = {MADE_PID, MADE_PID}});
    made_sample(&made, in_thread);
    made_event(&made, (struct jl_event){JL_EVENT_NAME, .tid = CHILD, .name = {"worker"}});
    made_sample(&made, in_thread);
    sample_native();
    made_assert_stacks(&made, "app;start (root)\n"
                              "worker;start (root)\n"
                              "app;start;framed (root)\n");
}

static void a_binary_that_replaces_another_has_its_own_names(void **state)
{
    (void)state;
    sample_native();
    made_map_binary(&made, "new_");
    sample_native();
    made_catch_up(&made);
    made_catch_up(&made);
    made_map_binary(&made, "");
    sample_native();
    made_assert_periods(&made, "app;start;framed (root)\n"
                               "app;new_start;new_framed (root)\n--\n--\n"
                               "app;start;framed (root)\n");
}

static void each_period_has_all_its_names(void **state)
{
    (void)state;
    made_load(&made, code(MADE_JIT, "dumped"));
    made_map_line(&made, OTHER, "mapped");
    for (int i = 0; i < 2; i++) {
        sample_in(i ? OTHER : MADE_JIT);
        sample_native();
        sample_in(i ? MADE_JIT : OTHER);
        made.time += 5 * JL_SECOND;
        made_catch_up(&made);
    }
    made_assert_periods(
        &made, "app;start;dumped (root)\napp;start;framed (root)\napp;start;mapped (root)\n--\n"
               "app;start;mapped (root)\napp;start;framed (root)\napp;start;dumped (root)\n--\n");
}

static void the_parts_of_a_recording_open_as_one_profile(void **state)
{
    (void)state;
    made_load(&made, code(MADE_JIT, "lasting"));
    for (int i = 0; i < 3; i++) {
        made_load(&made, code(OTHER, (const char *[]){"first", "second", "third"}[i]));
        sample_in(OTHER);
        sample_in(MADE_JIT);
        made.time += 5 * JL_SECOND;
        made_catch_up(&made);
    }
    made_event(&made, (struct jl_event){JL_EVENT_NAME, .name = {"renamed"}});
    sample_native();
    made_assert_parts(&made, "app;start;first (root)\napp;start;lasting (root)\n"
                             "app;start;second (root)\napp;start;lasting (root)\n"
                             "app;start;third (root)\napp;start;lasting (root)\n"
                             "renamed;start;framed (root)\n6 6 2 4");
    assert_true(made.facts.duration > 15 * JL_SECOND && made.facts.is_finished);
    assert_int_equal(made.facts.frames_by_method[JL_BY_REGISTERS], 7);
}

static void a_part_waits_ten_minutes_for_a_late_map(void **state)
{
    (void)state;
    sample_in(OTHER);
    made.time += 601 * JL_SECOND;
    sample_in(OTHER);
    made_catch_up(&made);
    sample_in(MADE_JIT);
    made.time += 60 * JL_SECOND;
    sample_native();
    made_catch_up(&made);
    made_map_line(&made, MADE_JIT, "late");
    made_map_line(&made, OTHER, "too late");
    made_assert_parts(&made, "app;start;[jit 0x10000000] (root)\n"
                             "app;start;[jit 0x10000000] (root)\n"
                             "app;start;late (root)\napp;start;framed (root)\n4 5 1 0");
}

static void wait_3_ms(void)
{
    made_event(&made, (struct jl_event){JL_EVENT_WAIT, .wait = {3 * JL_MILLISECOND}});
}

static void a_wait_that_outlasts_its_binary_gets_no_others_names(void **state)
{
    (void)state;
    SAMPLE(&made, made_entry(MADE_LEAF), .stack = WORDS(made_return(&made, MADE_START)),
           .is_waiting = true);
    wait_3_ms();
    made_map_binary(&made, "new_");
    made_catch_up(&made);
    made_catch_up(&made);
    wait_3_ms();
    made_assert_periods(&made, "app;start;leaf (root) waiting 3\n--\n--\n"
                               "app;[gap: code that is gone]*2 (gap) waiting 3\n");
}

static void a_wait_in_generated_code_is_named_in_each_period(void **state)
{
    (void)state;
    made_load(&made, code(MADE_JIT, "waiter"));
    SAMPLE(&made, MADE_JIT + 4, made_slot(0), .stack = WORDS(0, made_return(&made, MADE_START)),
           .is_waiting = true);
    wait_3_ms();
    made_catch_up(&made);
    made.time += 5 * JL_SECOND;
    wait_3_ms();
    made_assert_periods(&made, "app;start;waiter (root) waiting 3\n--\n"
                               "app;start;waiter (root) waiting 3\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_dump_names_a_reused_address_by_time, begin),
        cmocka_unit_test_setup(a_map_names_a_reused_address_by_when_its_lines_came, begin),
        cmocka_unit_test_setup(two_lines_that_come_late_for_one_address_leave_a_doubt, begin),
        cmocka_unit_test_setup(a_late_map_names_earlier_samples, begin),
        cmocka_unit_test_setup(a_buffered_dump_corrects_earlier_samples, begin),
        cmocka_unit_test_setup(a_child_inherits_names_as_they_were_at_the_fork, begin),
        cmocka_unit_test_setup(inherited_names_outlive_the_parent_and_a_period, begin),
        cmocka_unit_test_setup(an_exec_ends_all_names, begin),
        cmocka_unit_test_setup(a_rename_holds_from_then_on_and_for_one_thread, begin),
        cmocka_unit_test_setup(a_binary_that_replaces_another_has_its_own_names, begin),
        cmocka_unit_test_setup(each_period_has_all_its_names, begin),
        cmocka_unit_test_setup(the_parts_of_a_recording_open_as_one_profile, begin),
        cmocka_unit_test_setup(a_part_waits_ten_minutes_for_a_late_map, begin),
        cmocka_unit_test_setup(a_wait_that_outlasts_its_binary_gets_no_others_names, begin),
        cmocka_unit_test_setup(a_wait_in_generated_code_is_named_in_each_period, begin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
