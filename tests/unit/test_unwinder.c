/* Whole stacks and their endings, from made-up samples. */
#include "helpers/made_replay.h"
#include "support/must.h"
#include "unit.h"
#include "unwinder/work_budget.h"

#define SIGNED(address) ((address) | UINT64_C(0x002d) << 48)
#define KERNEL UINT64_C(0xffffffff81000000)

enum {
    OUTER = MADE_JIT,
    INNER = MADE_JIT + 0x100,
    NOT_CODE = 0x5550
};

static struct made_replay made;
static uint64_t in_start, in_framed, in_frameless, leaf; /* the first three are return addresses */

static void begin(enum jl_arch arch)
{
    made_begin(&made, arch);
    in_start = made_return(&made, MADE_START);
    in_framed = made_return(&made, MADE_FRAMED);
    in_frameless = made_return(&made, MADE_FRAMELESS);
    leaf = made_entry(MADE_LEAF);
}

static uint64_t after_call(uint64_t code, enum made_function function)
{
    return code + made_return_offset(made.cpu, function);
}

static void add_kernel_symbol(uint64_t start, const char *name)
{
    made_event(&made,
               (struct jl_event){JL_EVENT_KERNEL_SYMBOL, .kernel_symbol = {start, 0x100, name}});
}

static void tables_cross_frames_of_both_kinds(void **state)
{
    (void)state;
    begin(JL_ARCH_X86_64);
    /* The frameless function holds a stale return address, which must not become a frame. */
    SAMPLE(&made, leaf, made_slot(5),
           .stack = WORDS(in_frameless, in_start, 0, 0, in_framed, 0, in_start));
    made_assert_stacks(&made, "app;start;framed;frameless;leaf (root)\n");
    assert_int_equal(made.facts.frames_by_method[JL_BY_TABLE], 3);
}

static void tables_hold_at_each_instruction(void **state)
{
    (void)state;
    begin(JL_ARCH_X86_64);
    uint64_t framed = made_entry(MADE_FRAMED);
    SAMPLE(&made, framed, NOT_CODE, .stack = WORDS(in_start));
    SAMPLE(&made, framed + 1, NOT_CODE, .stack = WORDS(NOT_CODE, in_start));
    SAMPLE(&made, framed + 4, made_slot(0), .stack = WORDS(NOT_CODE, in_start));
    SAMPLE(&made, framed + 7, NOT_CODE, .stack = WORDS(in_start));
    made_assert_stacks(&made, "app;start;framed (root)\n"
                              "app;start;framed (root)\n"
                              "app;start;framed (root)\n"
                              "app;start;framed (root)\n");
}

static void a_walk_that_stops_short_says_why(void **state)
{
    (void)state;
    begin(JL_ARCH_X86_64);
    SAMPLE(&made, leaf, .stack = WORDS(in_frameless, 0));
    SAMPLE(&made, leaf, made_slot(1 << 21), .stack = WORDS(in_framed, 0));
    SAMPLE(&made, leaf, .stack = WORDS(NOT_CODE, 0));
    SAMPLE(&made, leaf);
    made_assert_stacks(&made,
                       "app;[incomplete: stack copy ran out];frameless;leaf (stack copy ran out)\n"
                       "app;[incomplete: memory not captured];framed;leaf (memory not captured)\n"
                       "app;[incomplete: check failed];leaf (check failed)\n"
                       "app;[incomplete: no stack recorded];leaf (no stack recorded)\n");
}

static void sample_recursion(size_t depth)
{
    uint64_t *words = jl_must_alloc(4 * depth + 1, sizeof *words);
    for (size_t i = 0; i <= depth; i++)
        words[4 * i] = i < depth ? in_frameless : in_start;
    SAMPLE(&made, leaf, .stack = {words, 4 * depth + 1});
    free(words);
}

static void a_stack_too_deep_keeps_its_innermost_frames(void **state)
{
    (void)state;
    begin(JL_ARCH_X86_64);
    sample_recursion(JL_MAX_STACK_DEPTH - 3);
    sample_recursion(JL_MAX_STACK_DEPTH - 2);
    made_assert_stacks(&made, "app;start;frameless*16381;leaf (root)\n"
                              "app;[incomplete: too deep];frameless*16382;leaf (too deep)\n");
}

static void a_missing_binary_ends_the_walk(void **state)
{
    (void)state;
    begin(JL_ARCH_X86_64);
    made_event(&made,
               (struct jl_event){JL_EVENT_MAPPING, .mapping = {0x800000, 4096, 0, "/nowhere/lib.so",
                                                               .is_executable = true}});
    SAMPLE(&made, leaf, made_slot(1), .stack = WORDS(0x800010, 0, in_start));
    made_assert_stacks(&made, "app;[incomplete: binary missing];[lib.so];leaf (binary missing)\n");
}

static void a_kernel_chain_goes_on_top(void **state)
{
    (void)state;
    begin(JL_ARCH_X86_64);
    add_kernel_symbol(KERNEL, "entry");
    add_kernel_symbol(KERNEL + 0x100, "handler");
    /* The same address is in one function as the pc, and in the one before as a return address. */
    struct jl_chain chain = WORDS(KERNEL + 0x100, KERNEL + 0x100);
    SAMPLE(&made, leaf, .stack = WORDS(in_start), .kernel_chain = chain);
    SAMPLE(&made, NOT_CODE, .stack = WORDS(in_start), .kernel_chain = chain);
    SAMPLE(&made, .kernel_chain = chain, .is_exiting = true);
    made_assert_stacks(&made,
                       "app;start;leaf;entry;handler (root)\n"
                       "app;[incomplete: no stack recorded];entry;handler (no stack recorded)\n"
                       "app;[thread: exiting];entry;handler (root)\n");
}

static void a_user_chain_shows_where_it_skips_a_caller(void **state)
{
    (void)state;
    begin(JL_ARCH_X86_64);
    SAMPLE(&made, .user_chain = WORDS(in_framed, in_framed, in_start));
    SAMPLE(&made, .user_chain = WORDS(in_frameless, in_framed, in_start));
    SAMPLE(&made, .user_chain = WORDS(in_framed, in_framed, NOT_CODE, in_start));
    made_assert_stacks(&made, "app;start;framed*2 (root)\n"
                              "app;start;framed;[gap: no frame pointer];frameless (gap)\n"
                              "app;[incomplete: call chain ended];framed*2 (call chain ended)\n");
}

static void frame_records_cross_code_that_cannot_be_read(void **state)
{
    (void)state;
    begin(JL_ARCH_X86_64);
    made_map_line(&made, OUTER, "outer");
    made_map_line(&made, INNER, "inner");
    SAMPLE(&made, INNER + 4, made_slot(1), .stack = WORDS(0, made_slot(3), OUTER + 6, 0, in_start));
    /* A return address below the record shows that it is the caller's. */
    SAMPLE(&made, INNER + 4, made_slot(1), .stack = WORDS(in_frameless, 0, in_start));
    made_assert_stacks(&made, "app;start;outer;inner (root)\n"
                              "app;[incomplete: code changed];inner (code changed)\n");
    assert_int_equal(made.facts.frames_by_method[JL_BY_FRAME_POINTER], 2);
}

static void sample_frameless_generated_code(bool has_unwind_data)
{
    made_load(&made, (struct made_load){OUTER, "outer", MADE_FRAMELESS, has_unwind_data});
    made_load(&made, (struct made_load){INNER, "inner", MADE_FRAMELESS, has_unwind_data});
    SAMPLE(&made, after_call(INNER, MADE_FRAMELESS),
           .stack = WORDS(in_start, 0, 0, after_call(OUTER, MADE_FRAMELESS), 0, 0, 0, in_start));
}

static void a_jitdump_gives_rules(void **state)
{
    (void)state;
    for (enum jl_arch arch = JL_ARCH_X86_64; arch <= JL_ARCH_AARCH64; arch++) {
        begin(arch);
        sample_frameless_generated_code(true);
        made_assert_stacks(&made, "app;start;outer;inner (root)\n");
        assert_int_equal(made.facts.frames_by_method[JL_BY_JIT_TABLE], 2);
    }
}

static void machine_code_gives_rules(void **state)
{
    (void)state;
    begin(JL_ARCH_X86_64);
    sample_frameless_generated_code(false);
    made_assert_stacks(&made, "app;start;outer;inner (root)\n");
    assert_int_equal(made.facts.frames_by_method[JL_BY_ANALYSIS], 2);
}

/* A new process runs code in which analysis goes on for as long as it may, and no time passes. */
static void sample_endless_code(uint32_t pid)
{
    static unsigned char page[4096];
    uint64_t time = made.time;
    memset(page, 0x90, sizeof page);
    made_fork(&made, pid);
    made.pid = pid;
    for (uint64_t at = MADE_JIT + sizeof page; at < MADE_JIT + 8 * sizeof page; at += sizeof page)
        made_record(&made, (struct jl_replay_record){JL_REPLAY_MEMORY,
                                                     .memory = {pid, {at, sizeof page, page}}});
    SAMPLE(&made, MADE_JIT + sizeof page, .stack = WORDS(0), .is_waiting = true);
    made.pid = MADE_PID;
    made.time = time;
}

static void analysis_is_put_off_while_other_processes_have_used_up_its_budget(void **state)
{
    (void)state;
    begin(JL_ARCH_X86_64);
    made_load(&made, (struct made_load){INNER, "inner", MADE_FRAMELESS});
    for (uint32_t i = 1; i <= JL_MAX_SAVED_WORK / 20000; i++)
        sample_endless_code(MADE_PID + i);
    SAMPLE(&made, INNER + 4, .stack = WORDS(0, 0, 0, in_start));
    made.time += JL_SECOND;
    SAMPLE(&made, INNER + 4, .stack = WORDS(0, 0, 0, in_start));
    made_assert_stacks(&made, "app;[incomplete: no unwind rule];inner (no unwind rule)\n"
                              "app;start;inner (root)\n");
}

static void new_code_at_an_address_has_its_own_rule(void **state)
{
    (void)state;
    begin(JL_ARCH_X86_64);
    struct jl_chain stack = WORDS(0, in_start, 0, in_framed, 0, in_start);
    made_load(&made, (struct made_load){INNER, "old", MADE_FRAMED, true});
    SAMPLE(&made, INNER + 6, made_slot(0), .stack = stack);
    made_load(&made, (struct made_load){INNER, "new", MADE_FRAMELESS, true});
    SAMPLE(&made, INNER + 6, made_slot(4), .stack = stack);
    made_assert_stacks(&made, "app;start;old (root)\n"
                              "app;start;framed;new (root)\n");
}

static void aarch64_tables_use_the_link_register_and_strip_signatures(void **state)
{
    (void)state;
    begin(JL_ARCH_AARCH64);
    SAMPLE(&made, leaf, made_slot(4), in_frameless, WORDS(0, 0, 0, in_framed, 0, SIGNED(in_start)));
    SAMPLE(&made, made_entry(MADE_FRAMED) + 4, NOT_CODE, SIGNED(in_start), WORDS(0));
    SAMPLE(&made, leaf, .stack = WORDS(in_start, in_start));
    made_assert_stacks(&made, "app;start;framed;frameless;leaf (root)\n"
                              "app;start;framed (root)\n"
                              "app;[incomplete: no unwind rule];leaf (no unwind rule)\n");
}

static void aarch64_frame_records_and_the_link_register(void **state)
{
    (void)state;
    begin(JL_ARCH_AARCH64);
    made_map_line(&made, OUTER, "outer");
    made_map_line(&made, INNER, "inner");
    uint64_t in_outer = after_call(OUTER, MADE_FRAMED), in_inner = after_call(INNER, MADE_FRAMED);
    struct jl_chain both = WORDS(made_slot(2), SIGNED(in_outer), 0, SIGNED(in_start));
    /* Before its record is made, before its call, and after. */
    SAMPLE(&made, INNER + 4, made_slot(0), SIGNED(in_outer), WORDS(0, SIGNED(in_start)));
    SAMPLE(&made, INNER + 12, made_slot(0), SIGNED(in_outer), both);
    SAMPLE(&made, in_inner, made_slot(0), in_inner, both);
    SAMPLE(&made, in_inner, made_slot(0), in_inner, WORDS(made_slot(2), NOT_CODE, 0, in_start));
    made_assert_stacks(&made, "app;start;outer;inner (root)\n"
                              "app;start;outer;inner (root)\n"
                              "app;start;outer;inner (root)\n"
                              "app;[incomplete: code changed];inner (code changed)\n");
}

static void aarch64_chains_lose_their_signatures(void **state)
{
    (void)state;
    begin(JL_ARCH_AARCH64);
    SAMPLE(&made, .user_chain = WORDS(in_framed, SIGNED(in_framed), SIGNED(in_start)));
    SAMPLE(&made, .user_chain = WORDS(leaf, SIGNED(in_start)));
    made_assert_stacks(&made, "app;start;framed*2 (root)\n"
                              "app;start;[gap: no frame pointer];leaf (gap)\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_cross_frames_of_both_kinds),
        cmocka_unit_test(tables_hold_at_each_instruction),
        cmocka_unit_test(a_walk_that_stops_short_says_why),
        cmocka_unit_test(a_stack_too_deep_keeps_its_innermost_frames),
        cmocka_unit_test(a_missing_binary_ends_the_walk),
        cmocka_unit_test(a_kernel_chain_goes_on_top),
        cmocka_unit_test(a_user_chain_shows_where_it_skips_a_caller),
        cmocka_unit_test(frame_records_cross_code_that_cannot_be_read),
        cmocka_unit_test(a_jitdump_gives_rules),
        cmocka_unit_test(machine_code_gives_rules),
        cmocka_unit_test(analysis_is_put_off_while_other_processes_have_used_up_its_budget),
        cmocka_unit_test(new_code_at_an_address_has_its_own_rule),
        cmocka_unit_test(aarch64_tables_use_the_link_register_and_strip_signatures),
        cmocka_unit_test(aarch64_frame_records_and_the_link_register),
        cmocka_unit_test(aarch64_chains_lose_their_signatures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
