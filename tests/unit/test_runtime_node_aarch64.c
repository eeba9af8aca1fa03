/* V8's frames on AArch64, at every instruction of code in the shapes that V8 gives it. */
#include "arch/aarch64/effect.h"
#include "arch/aarch64/registers.h"
#include "helpers/made_host.h"
#include "runtimes/node/callers.h"
#include "unit.h"

extern const struct jl_runtime jl_node_runtime;

enum {
    CODE = MADE_GENERATED_CODE,
    CALLER = MADE_NATIVE_CODE + 0x800,
    CALLER_SP = MADE_STACK + 0x400,
    CALLER_FP = CALLER_SP + 0x40,
    KEPT = 19,
    KEPT_VALUE = 0x1919
};

#define SIGNATURE (UINT64_C(0x2a) << 48)

static const uint32_t handler[] = {
    0x38736a81, /* ldrb w1, [x20, x19] */
    0x36000140, /* tbz w0, #0, .+40 */
    0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
    0x910003fd, /* mov x29, sp */
    0xd100c3ff, /* sub sp, sp, #48 */
    0x94000400, /* bl .+4096 */
    0xa9407bbd, /* ldp x29, x30, [x29] */
    0xaa0403f4, /* mov x20, x4 */
    0x910103ff, /* add sp, sp, #64 */
    0xd61f0220, /* br x17 */
    0xaa0203f1, /* mov x17, x2 */
    0xd61f0220, /* br x17 */
};

static const uint32_t write_barrier[] = {
    0xeb01001f, /* cmp x0, x1 */
    0xa9bf7bff, /* stp xzr, x30, [sp, #-16]! */
    0x94000400, /* bl .+4096 */
    0xa8c17bff, /* ldp xzr, x30, [sp], #16 */
    0xd65f03c0, /* ret */
};

static const uint32_t direct_call[] = {
    0xf90003fe, /* str x30, [sp] */
    0xd63f0140, /* blr x10 */
    0xf94003fe, /* ldr x30, [sp] */
    0xd65f03c0, /* ret */
};

static const uint32_t entry[] = {
    0x6dbf27e8, /* stp d8, d9, [sp, #-16]! */
    0xa9bf6bf9, /* stp x25, x26, [sp, #-16]! */
    0xa9bf53f3, /* stp x19, x20, [sp, #-16]! */
    0xd503237f, /* pacibsp */
    0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
    0x910003fd, /* mov x29, sp */
    0xd10083ff, /* sub sp, sp, #32 */
    0x94000400, /* bl .+4096 */
    0x910083ff, /* add sp, sp, #32 */
    0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
    0xd50323ff, /* autibsp */
    0xa8c153f3, /* ldp x19, x20, [sp], #16 */
    0xa8c16bf9, /* ldp x25, x26, [sp], #16 */
    0x6cc127e8, /* ldp d8, d9, [sp], #16 */
    0xd65f03c0, /* ret */
};

static const uint32_t internal_frame[] = {
    0xa9be43ff, /* stp xzr, x16, [sp, #-32]! */
    0xa9017bfd, /* stp x29, x30, [sp, #16] */
    0x910043fd, /* add x29, sp, #16 */
    0x94000400, /* bl .+4096 */
    0x910003bf, /* mov sp, x29 */
    0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
    0xd65f03c0, /* ret */
};

static const uint32_t regexp[] = {
    0x14000004, /* b .+16 */
    0x6b01001f, /* cmp w0, w1 */
    0x94000400, /* bl .+4096 */
    0x14000006, /* b .+24 */
    0xa9bf53f3, /* stp x19, x20, [sp, #-16]! */
    0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
    0xa9be17e0, /* stp x0, x5, [sp, #-32]! */
    0x910083fd, /* add x29, sp, #32 */
    0x17fffff9, /* b .-28 */
    0x910003bf, /* mov sp, x29 */
    0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
    0xa8c153f3, /* ldp x19, x20, [sp], #16 */
    0xd65f03c0, /* ret */
};

static const uint32_t optimised[] = {
    0x36000050, /* tbz w16, #0, .+8 */
    0xd61f0220, /* br x17 */
    0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
    0x910003fd, /* mov x29, sp */
    0xa9be03ff, /* stp xzr, x0, [sp, #-32]! */
    0xa9016fe1, /* stp x1, x27, [sp, #16] */
    0x54000040, /* b.eq .+8 */
    0x14000007, /* b .+28 */
    0x910003bf, /* mov sp, x29 */
    0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
    0xf1000c7f, /* cmp x3, #3 */
    0x8b306fff, /* add sp, sp, x16, lsl #3 */
    0xd65f03c0, /* ret */
    0x17fffffb, /* b .-20 */
    0x94000400, /* bl .+4096 */
    0xd503249f, /* bti j */
};

static const uint32_t jump_table[] = {
    0x54000082, /* b.hs .+16 */
    0x10000070, /* adr x16, .+12 */
    0x8b000a10, /* add x16, x16, x0, lsl #2 */
    0xd61f0200, /* br x16 */
    0x910003bf, /* mov sp, x29 */
    0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
    0xd65f03c0, /* ret */
};

struct machine {
    struct made_host *made;
    struct jl_registers registers;
    struct jl_piece code;
};

static void move_word(struct machine *machine, bool is_load, unsigned number, uint64_t address)
{
    uint64_t *value = &machine->registers.value[number];
    if (number == JL_ARM_SP) /* here that is xzr */
        return;
    if (is_load)
        memcpy(value, machine->made->bytes + (address - MADE_NATIVE_CODE), sizeof *value);
    else
        MADE_WORDS(machine->made, address, *value);
}

/* Runs an instruction that is no jump. A call spoils all that its callee may. */
static void execute(struct machine *machine, uint32_t word, struct jl_effect effect)
{
    uint64_t *x = machine->registers.value, base = x[word >> 5 & 31];
    if ((word & 0xfe000000) == 0xa8000000) { /* ldp, stp */
        int64_t offset = (word >> 23 & 3) == 1 ? 0 : (((int64_t)(word >> 15 & 127) ^ 64) - 64) * 8;
        move_word(machine, word >> 22 & 1, word & 31, base + (uint64_t)offset);
        move_word(machine, word >> 22 & 1, word >> 10 & 31, base + (uint64_t)offset + 8);
    } else if (effect.moves_link) {
        move_word(machine, !effect.is_store, JL_ARM_LR, base);
    } else if (effect.kind == JL_EFFECT_SETS_FRAME || effect.kind == JL_EFFECT_LOSES_SP) {
        x[word & 31] = base + (word >> 10 & 0xfff);
    } else if (effect.kind == JL_EFFECT_CALLS) {
        x[JL_ARM_LR] = machine->registers.pc.address + 4;
        x[KEPT] = 0;
    } else if (effect.signs_return || effect.authenticates_return) {
        x[JL_ARM_LR] ^= SIGNATURE;
    }
    x[JL_ARM_SP] += (uint64_t)(int64_t)effect.sp_change;
}

static void assert_caller(struct machine *machine, bool is_return)
{
    struct made_host *made = machine->made;
    struct jl_v8_callers callers = {&made->host, &jl_v8_aarch64};
    struct jl_piece stack = {MADE_STACK, MADE_END - MADE_STACK,
                             made->bytes + (MADE_STACK - MADE_NATIVE_CODE)};
    struct jl_walk walk = {made->host.cpu, &(struct jl_memory){&stack, 1}, machine->registers};
    walk.registers.pc.is_return = is_return;
    bool is_regexp = machine->code.bytes == (const void *)regexp;
    enum jl_ending ending = is_regexp ? jl_v8_step_over_regexp(&callers, &walk, &machine->code)
                                      : jl_v8_step_over_stub(&callers, &walk);
    jl_v8_callers_deinit(&callers);
    const uint64_t *x = walk.registers.value;
    if (ending != JL_STEPPED || walk.registers.pc.address != CALLER || x[JL_ARM_FP] != CALLER_FP ||
        x[JL_ARM_SP] != CALLER_SP)
        fail_msg("wrong at instruction %d", (int)(machine->registers.pc.address - CODE) / 4);
    /* An entry from C gives back what C keeps, once it has changed that. */
    if (is_return && (is_regexp || machine->code.bytes == (const void *)entry))
        assert_true(jl_register_known(&walk.registers, KEPT) && x[KEPT] == KEPT_VALUE);
}

static struct made_host *host_with(const uint32_t *words, size_t size)
{
    static const struct made_name names[] = {{NULL}};
    struct made_host *made = made_host_create(&jl_node_runtime, names);
    made->host.cpu = jl_cpu_for(JL_ARCH_AARCH64);
    made_put(made, CODE, words, size);
    return made;
}

static void check_each_instruction(const uint32_t *words, size_t size, bool takes_branches)
{
    struct machine machine = {
        host_with(words, size), {{CODE}, UINT32_MAX}, {CODE, size, (const void *)words}};
    uint64_t *x = machine.registers.value, *pc = &machine.registers.pc.address;
    x[JL_ARM_SP] = CALLER_SP;
    x[JL_ARM_FP] = CALLER_FP;
    x[JL_ARM_LR] = CALLER;
    x[KEPT] = KEPT_VALUE;
    for (;;) {
        struct jl_effect effect = jl_arm_effect_of(machine.code.bytes + (*pc - CODE), 4);
        assert_caller(&machine, false);
        if (effect.kind == JL_EFFECT_RETURNS || effect.kind == JL_EFFECT_JUMPS_AWAY)
            break;
        execute(&machine, words[(*pc - CODE) / 4], effect);
        bool jumps =
            effect.kind == JL_EFFECT_JUMPS || (effect.kind == JL_EFFECT_BRANCHES && takes_branches);
        *pc += jumps ? (uint64_t)(int64_t)effect.distance : 4;
        if (effect.kind == JL_EFFECT_CALLS)
            assert_caller(&machine, true);
    }
    made_host_destroy(machine.made);
}

static void test_a_handler_has_a_frame_only_on_its_slow_path(void **state)
{
    (void)state;
    check_each_instruction(handler, sizeof handler, false);
    check_each_instruction(handler, sizeof handler, true);
}

static void test_a_stub_may_keep_its_return_address_outside_a_record(void **state)
{
    (void)state;
    check_each_instruction(write_barrier, sizeof write_barrier, false);
    check_each_instruction(direct_call, sizeof direct_call, false);
    check_each_instruction(internal_frame, sizeof internal_frame, false);
}

static void test_entries_from_c_lead_back_to_its_stack_pointer(void **state)
{
    (void)state;
    check_each_instruction(entry, sizeof entry, false);
    check_each_instruction(regexp, sizeof regexp, false);
}

static void test_a_switch_is_no_tail_call_and_a_trap_tells_nothing(void **state)
{
    (void)state;
    struct made_host *made = host_with(jump_table, sizeof jump_table);
    struct jl_v8_caller caller;
    for (uint64_t pc = CODE; pc <= CODE + 12; pc += 4) {
        assert_true(jl_v8_aarch64.find_caller(&made->host, (struct jl_pc){pc}, &caller));
        assert_true(caller.is_from_fp);
    }
    assert_false(
        jl_v8_aarch64.find_caller(&made->host, (struct jl_pc){CODE + sizeof jump_table}, &caller));
    made_host_destroy(made);
}

static void test_optimised_code(void **state)
{
    (void)state;
    const struct jl_v8_cpu *cpu = &jl_v8_aarch64;
    struct jl_piece code = {CODE, sizeof optimised, (const void *)optimised};
    char states[JL_COUNT_OF(optimised) + 1] = "";
    uint32_t prologue;
    assert_true(cpu->find_prologue(&code, false, &prologue));
    for (uint32_t i = 0; i < JL_COUNT_OF(optimised); i++)
        states[i] = "?ABLC"[cpu->frame_state(&code, prologue, 4 * i, false)];
    assert_string_equal(states, "AAABLLCCCLAAACCC");

    struct jl_v8_branch far;
    assert_true(cpu->next_branch(&code, 1, &far));
    assert_true(far.from == 24 && far.to == 56 && far.is_only_way);
    assert_int_equal(cpu->lazy_exit_size(&code, 56), 4);
    assert_int_equal(cpu->lazy_exit_size(&code, 60), 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_handler_has_a_frame_only_on_its_slow_path),
        cmocka_unit_test(test_a_stub_may_keep_its_return_address_outside_a_record),
        cmocka_unit_test(test_entries_from_c_lead_back_to_its_stack_pointer),
        cmocka_unit_test(test_a_switch_is_no_tail_call_and_a_trap_tells_nothing),
        cmocka_unit_test(test_optimised_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
