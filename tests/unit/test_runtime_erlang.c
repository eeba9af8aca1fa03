/* The stack of an Erlang process, with frame pointers and without. */
#include "helpers/made_host.h"
#include "unit.h"

extern const struct jl_runtime jl_erlang_runtime;

enum {
    NATIVE = 0x10000,
    LEAF = 0x11000,
    IN_BODY = LEAF + 4,
    AFTER_CALL = LEAF + 6,
    AT_RETURN = LEAF + 7,
    CALLER = 0x11100,
    EXIT = 0x11200,
    SCHEDULER = 0x11300,
    EXIT_VARIABLE = 0x12000,
    LAYOUT_VARIABLE = 0x12008,
    SP = 0x13000,
    FP = 0x13010,
    CALLERS_FP = 0x13040,
    TERM = 0x3b,
};

static const struct made_name names[] = {{"$m:leaf/1", LEAF, 0x100},
                                         {"$m:caller/0", CALLER, 0x100},
                                         {"$erts_beamasm:normal_exit/0", EXIT, 0x100},
                                         {"$global::process_main", SCHEDULER, 0x100},
                                         {"beam_normal_exit", EXIT_VARIABLE},
                                         {"erts_frame_layout", LAYOUT_VARIABLE},
                                         {NULL}};

static struct made_host *make_beam(bool has_frame_pointers)
{
    struct made_host *made = made_host_create(&jl_erlang_runtime, names);
    MADE_WORDS(made, EXIT_VARIABLE, EXIT, has_frame_pointers);
    if (has_frame_pointers) { /* push rbp; mov rbp, rsp; call rax; leave; ret */
        MADE_CODE(made, LEAF, "\x55\x48\x89\xe5\xff\xd0\xc9\xc3");
        MADE_WORDS(made, SP, TERM, TERM, CALLERS_FP, CALLER + 8);
        MADE_WORDS(made, CALLERS_FP, 0, EXIT);
    }
    return made;
}

static void test_frame_pointers_lead_to_the_exit(void **state)
{
    (void)state;
    for (int is_import = 0; is_import <= 1; is_import++) {
        struct made_host *made = make_beam(true);
        made->is_unreadable = is_import;
        ASSERT_STEP(made, "to 11108 13020 13040", AFTER_CALL, SP, FP, NATIVE);
        ASSERT_STEP(made, "root", CALLER + 8, FP + 16, CALLERS_FP, LEAF);
        ASSERT_STEP(made, "root", EXIT, SP, FP);
        ASSERT_STEP(made, "root", SCHEDULER + 8, SP, FP, NATIVE);
        ASSERT_STEP(made, "not owned", NATIVE, SP, FP);
        made_host_destroy(made);
    }
}

static void test_every_instruction_has_the_same_caller(void **state)
{
    (void)state;
    struct made_host *made = make_beam(true);
    ASSERT_STEP(made, "to 11108 13020 13040", LEAF, FP + 8, CALLERS_FP);
    ASSERT_STEP(made, "to 11108 13020 13040", LEAF + 1, FP, CALLERS_FP);
    ASSERT_STEP(made, "to 11108 13020 13040", IN_BODY, FP, FP);
    ASSERT_STEP(made, "to 11108 13020 13040", AT_RETURN, FP + 8, CALLERS_FP);
    MADE_WORDS(made, SP, LEAF + 0x20); /* a new slot that still holds an old return address */
    ASSERT_STEP(made, "to 11108 13020 13040", IN_BODY, SP, FP);
    ASSERT_STEP(made, "to 11108 13020 13040", AFTER_CALL, SP, FP);
    made_host_destroy(made);
}

static void test_a_broken_chain_ends_the_walk(void **state)
{
    (void)state;
    struct made_host *made = make_beam(true);
    ASSERT_STEP(made, "no unwind rule", AFTER_CALL, SP, 0, NATIVE);
    ASSERT_STEP(made, "memory not captured", AFTER_CALL, SP, MADE_DATA, NATIVE);
    ASSERT_STEP(made, "left to others", AFTER_CALL, SP, MADE_UNKNOWN, NATIVE);
    MADE_WORDS(made, FP, FP, CALLER + 8);
    ASSERT_STEP(made, "check failed", AFTER_CALL, SP, FP, NATIVE);
    MADE_WORDS(made, FP, CALLERS_FP, NATIVE);
    ASSERT_STEP(made, "check failed", AFTER_CALL, SP, FP, NATIVE);
    made_host_destroy(made);
}

static void test_without_frame_pointers_terms_are_passed_over(void **state)
{
    (void)state;
    struct made_host *made = make_beam(false);
    MADE_WORDS(made, SP, TERM, MADE_DATA | 1, MADE_DATA | 2, CALLER + 8, TERM, EXIT, MADE_DATA);
    ASSERT_STEP(made, "to 11108 13020 0", AFTER_CALL, SP, FP, LEAF);
    ASSERT_STEP(made, "root", CALLER + 8, SP + 32, 0, LEAF);
    ASSERT_STEP(made, "check failed", CALLER + 8, SP + 48, 0, LEAF);
    /* Only at a call from Erlang to Erlang does every slot hold a term. */
    ASSERT_STEP(made, "left to others", IN_BODY, SP, FP);
    ASSERT_STEP(made, "left to others", AFTER_CALL, SP, FP, NATIVE);
    made_host_destroy(made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_frame_pointers_lead_to_the_exit),
        cmocka_unit_test(test_every_instruction_has_the_same_caller),
        cmocka_unit_test(test_a_broken_chain_ends_the_walk),
        cmocka_unit_test(test_without_frame_pointers_terms_are_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
