/* The compiled code of PHP and Ruby on AArch64. */
#include "arch/aarch64/registers.h"
#include "helpers/made_host.h"
#include "runtimes/php/cpu.h"
#include "runtimes/ruby/cpu.h"
#include "unit.h"

extern const struct jl_runtime jl_node_runtime;

static void test_php_builds_an_opline_in_several_ways(void **state)
{
    (void)state;
    static const uint32_t words[] = {
        0xd284080f, /* movz x15, #0x2040 */
        0xf2a0002f, /* movk x15, #0x1, lsl #16 */
        0x90000008, /* adrp x8, . */
        0x91018108, /* add x8, x8, #0x60 */
        0x10000409, /* adr x9, .+0x80, which is amid an opline */
    };
    static const uint64_t expected[] = {0, 0x12040, 0x12040, 0x12060, 0x12060};
    struct jl_php_function function = {.oplines = {0x12020, 0x12100}};
    for (size_t i = 0; i < JL_COUNT_OF(words); i++) {
        struct jl_piece code = {0x12000, (i + 1) * sizeof *words, (const void *)words};
        assert_int_equal(jl_php_aarch64.last_opline_in(&code, &function), expected[i]);
    }
    struct jl_piece cut = {0x12004, sizeof *words, (const void *)(words + 1)};
    assert_int_equal(jl_php_aarch64.last_opline_in(&cut, &function), 0);
}

static bool step_over_yjit(struct made_host *made, uint64_t sp, uint64_t fp,
                           struct jl_registers *caller)
{
    struct jl_piece stack = {MADE_STACK, MADE_END - MADE_STACK,
                             made->bytes + (MADE_STACK - MADE_NATIVE_CODE)};
    struct jl_walk walk = {
        jl_cpu_for(JL_ARCH_AARCH64), &(struct jl_memory){&stack, 1}, {{MADE_GENERATED_CODE}}};
    jl_register_set(&walk.registers, JL_ARM_SP, sp);
    jl_register_set(&walk.registers, JL_ARM_FP, fp);
    bool is_stepped = jl_ruby_aarch64.step_over_jit(
        &made->host, (struct jl_range){MADE_NATIVE_CODE, MADE_GENERATED_CODE}, &walk);
    *caller = walk.registers;
    return is_stepped;
}

static void test_yjit_is_stepped_over_only_in_its_whole_frame(void **state)
{
    (void)state;
    static const struct made_name names[] = {{NULL}};
    struct made_host *made = made_host_create(&jl_node_runtime, names);
    const uint64_t fp = MADE_STACK + 48, back = MADE_NATIVE_CODE + 4;
    struct jl_registers caller;
    MADE_WORDS(made, MADE_STACK, 21, 0, 20, 0, 19, 0, fp + 64, back);
    MADE_WORDS(made, MADE_NATIVE_CODE, 0x94000002); /* bl */
    assert_false(step_over_yjit(made, MADE_STACK, fp, &caller));
    MADE_WORDS(made, MADE_NATIVE_CODE, 0xd63f0200); /* blr x16 */
    assert_false(step_over_yjit(made, MADE_STACK + 16, fp, &caller));
    assert_true(step_over_yjit(made, MADE_STACK, fp, &caller));
    assert_int_equal(caller.pc.address, back);
    assert_int_equal(caller.value[JL_ARM_SP], fp + 16);
    for (unsigned number = 19; number <= 21; number++)
        assert_int_equal(caller.value[number], number);
    made_host_destroy(made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_php_builds_an_opline_in_several_ways),
        cmocka_unit_test(test_yjit_is_stepped_over_only_in_its_whole_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
