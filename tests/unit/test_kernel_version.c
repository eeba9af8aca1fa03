#include "capture/bpf/kernel_version.h"
#include "unit.h"

#define PLAIN "#1 SMP PREEMPT_DYNAMIC Tue Jun  6 10:00:00 UTC 2023"

static void test_the_edges_of_each_range(void **state)
{
    static const char *const unsafe[] = {"5.19.0-50-generic", "6.0.19", "6.1",          "6.1.35",
                                         "6.2.0-39-generic",  "6.2.16", "6.3.9-arch1-1"};
    static const char *const safe[] = {
        "5.15.0-91-generic", "5.18.19", "6.1.36", "6.1.300", "6.3.10", "6.4.0", "6.10.2", "7.3.0"};
    (void)state;
    for (size_t i = 0; i < sizeof unsafe / sizeof *unsafe; i++)
        assert_true(jl_kernel_can_deadlock_in_bpf(unsafe[i], PLAIN));
    for (size_t i = 0; i < sizeof safe / sizeof *safe; i++)
        assert_false(jl_kernel_can_deadlock_in_bpf(safe[i], PLAIN));
}

static void test_debian_gives_its_patch_level_in_the_version(void **state)
{
    (void)state;
    assert_true(jl_kernel_can_deadlock_in_bpf(
        "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"));
    assert_false(jl_kernel_can_deadlock_in_bpf(
        "6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)"));
    assert_false(jl_kernel_can_deadlock_in_bpf(
        "6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)"));
    assert_true(jl_kernel_can_deadlock_in_bpf("6.2.16-own", "#1 SMP built on Debian 12.2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_edges_of_each_range),
        cmocka_unit_test(test_debian_gives_its_patch_level_in_the_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
