/* The spacing of ptrace's stops, from made-up pauses. */
#include "capture/ptrace/pace.h"
#include "support/clock.h"
#include "unit.h"

#define MICROSECOND (JL_MILLISECOND / 1000)

static struct jl_pace pace_after(uint64_t pause)
{
    struct jl_pace pace = {0};
    for (int i = 0; i < 200; i++)
        jl_pace_note_pause(&pace, pause);
    return pace;
}

static void pauses_take_a_few_percent_of_a_thread(void **state)
{
    (void)state;
    for (uint64_t pause = 20 * MICROSECOND; pause < 300 * MICROSECOND; pause *= 2) {
        struct jl_pace pace = pace_after(pause);
        assert_in_range(jl_pace_spacing(&pace, JL_SECOND), 25 * pause, 40 * pause);
    }
}

static void a_thread_is_stopped_a_hundred_times_a_second_at_any_cost(void **state)
{
    (void)state;
    struct jl_pace pace = pace_after(JL_SECOND);
    assert_int_equal(jl_pace_spacing(&pace, 60 * JL_SECOND), 10 * JL_MILLISECOND);
}

static void a_young_thread_is_stopped_at_the_full_rate(void **state)
{
    (void)state;
    struct jl_pace pace = pace_after(JL_SECOND);
    assert_in_range(jl_pace_spacing(&pace, 30 * JL_MILLISECOND), 0, JL_MILLISECOND);
}

static void one_long_pause_changes_little(void **state)
{
    (void)state;
    struct jl_pace pace = pace_after(20 * MICROSECOND);
    jl_pace_note_pause(&pace, JL_SECOND);
    assert_in_range(jl_pace_spacing(&pace, JL_SECOND), 0, 3 * JL_MILLISECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_take_a_few_percent_of_a_thread),
        cmocka_unit_test(a_thread_is_stopped_a_hundred_times_a_second_at_any_cost),
        cmocka_unit_test(a_young_thread_is_stopped_at_the_full_rate),
        cmocka_unit_test(one_long_pause_changes_little),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
