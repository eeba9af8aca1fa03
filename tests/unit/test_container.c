/* A container's id is found in the cgroup paths of each runtime, and in no others. */
#include "target/container.h"
#include "unit.h"

#define ID "4f1c0de9a7b2e8d35c6f0a1b9e7d2c48f3a5b6c7d8e9f0a1b2c3d4e5f6a7b8c9"
#define OTHER "0000000000000000000000000000000000000000000000000000000000000001"

static void each_runtimes_layout_is_read(void **state)
{
    (void)state;
    static const char *const inside[] = {
        "0::/system.slice/docker-" ID ".scope\n",
        "12:cpu,cpuacct:/docker/" ID "\n0::/\n",
        "0::/kubepods.slice/kubepods-pod2c48913c_b29f_11e7.slice/cri-containerd-" ID ".scope\n",
        "0::/kubepods/burstable/pod2c48913c-b29f-11e7-9350-020968147796/" ID,
        "0::/machine.slice/libpod-" ID ".scope/container\n",
        "0::/../../kubepods.slice/crio-" ID ".scope\n",
        "0::/docker/" OTHER "/docker/" ID "\n",
    };
    for (size_t i = 0; i < sizeof inside / sizeof *inside; i++) {
        struct jl_container_id id = jl_container_of_cgroups(inside[i]);
        assert_string_equal(id.text, ID);
    }
}

static void what_only_names_a_container_is_not_in_it(void **state)
{
    (void)state;
    static const char *const outside[] = {
        "",
        "0::/user.slice/user-1000.slice/session-3.scope\n",
        "0::/machine.slice/libpod-conmon-" ID ".scope\n",
        "0::/system.slice/var-lib-docker-overlay2-" ID "-merged.mount\n",
        "0::/" ID "0\n",
    };
    for (size_t i = 0; i < sizeof outside / sizeof *outside; i++) {
        struct jl_container_id id = jl_container_of_cgroups(outside[i]);
        assert_string_equal(id.text, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_runtimes_layout_is_read),
        cmocka_unit_test(what_only_names_a_container_is_not_in_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
