/* .NET's on-stack replacement, whose two frames have one return address, and its modules. */
#include <malloc.h>

#include "helpers/made_host.h"
#include "runtimes/dotnet/modules.h"
#include "unit.h"

extern const struct jl_runtime jl_dotnet_runtime;

enum {
    NATIVE = 0x10000,
    ENDLESS = 0x11000,
    RETURNING = 0x11100,
    CALLER = 0x11200,
    SP = 0x13000,
    FP = 0x13020,
    REPLACED_FP = 0x13080,
    CALLERS_FP = 0x13100,
};

static const struct made_name names[] = {
    {"void [a] A::Endless()[OptimizedTier1OSR]", ENDLESS, 0x100},
    {"void [a] A::Returning()[OptimizedTier1OSR]", RETURNING, 0x100},
    {"void [a] A::Main()[OptimizedTier1]", CALLER, 0x100},
    {NULL}};

static int set_up(void **state)
{
    struct made_host *made = *state = made_host_create(&jl_dotnet_runtime, names);
    MADE_CODE(made, ENDLESS, "\xff\xd0\xeb\xfc");           /* call rax; jmp back */
    MADE_CODE(made, CALLER, "\xff\xd0\xeb\xfc");            /* the same */
    MADE_CODE(made, RETURNING, "\x48\x83\xc4\x78\x5d\xc3"); /* add rsp, 0x78; pop rbp; ret */
    MADE_WORDS(made, FP, CALLERS_FP, 0);
    MADE_WORDS(made, REPLACED_FP, CALLERS_FP, CALLER + 2);
    return 0;
}

static int tear_down(void **state)
{
    made_host_destroy(*state);
    return 0;
}

static void test_both_frames_are_one_step(void **state)
{
    /* Locals that are each half of a frame record. */
    MADE_WORDS(*state, FP + 16, CALLERS_FP, MADE_DATA, CALLERS_FP + 8, NATIVE);
    ASSERT_STEP(*state, "to 11202 13090 13100", ENDLESS, SP, FP);
    ASSERT_STEP(*state, "to 11202 13090 13100", ENDLESS + 2, SP, FP, NATIVE);
}

static void test_other_code_is_not_owned(void **state)
{
    ASSERT_STEP(*state, "not owned", RETURNING, SP, FP);
    ASSERT_STEP(*state, "not owned", CALLER, SP, FP);
    ASSERT_STEP(*state, "not owned", NATIVE, SP, FP);
}

static void test_no_caller_is_made_up(void **state)
{
    ASSERT_STEP(*state, "left to others", ENDLESS, SP, MADE_UNKNOWN);
    MADE_WORDS(*state, REPLACED_FP, 0);
    ASSERT_STEP(*state, "left to others", ENDLESS, SP, FP);
    MADE_WORDS(*state, FP, MADE_END + 0x100);
    ASSERT_STEP(*state, "stack copy ran out", ENDLESS, SP, FP);
}

static void test_a_module_that_grows_is_held_once(void **state)
{
    enum {
        MODULE = MADE_DATA,
        METADATA = MADE_DATA + 0x100,
        SIZE = 0x2000
    };
    static struct jl_peek_cache cache;
    struct made_host *made = *state;
    cache.host = &made->host;
    struct jl_clr clr = {&made->host, &cache, {.module_dynamic = 8, .dynamic_data = 4}};
    struct jl_clr_modules *modules = jl_clr_modules_create(&clr);
    MADE_WORDS(made, MODULE, 0, METADATA);
    size_t before = mallinfo2().uordblks;
    for (uint64_t size = SIZE; size < SIZE + 100; size++) {
        MADE_WORDS(made, METADATA, size);
        made->host.look_time++;
        jl_clr_module_at(modules, MODULE);
    }
    assert_in_range(mallinfo2().uordblks, 0, before + 10 * SIZE);
    jl_clr_modules_destroy(modules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_both_frames_are_one_step, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_other_code_is_not_owned, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_no_caller_is_made_up, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_module_that_grows_is_held_once, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
