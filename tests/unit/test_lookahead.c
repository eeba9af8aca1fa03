/* Rules for code with no unwind data. The rules for macOS, which is not run here, are among them.
 */
#include <Zydis/Zydis.h>
#include <link.h>

#include "arch/aarch64/registers.h"
#include "arch/x86_64/effect.h"
#include "builtin/lookahead.h"
#include "unit.h"
#include "unwind/walk.h"

enum {
    CODE = 0x10000,
    STACK = 0x20000,
    TOP = STACK + 256, /* the caller's stack pointer */
    RETURN_ADDRESS = 0x7770,
    CALLERS_FRAME = 0x30000
};

/* The machine just before an instruction. Depths count down from TOP. */
struct moment {
    uint32_t offset, sp_depth;
    uint32_t fp_depth;     /* 0: it is the caller's */
    uint32_t record_depth; /* 0: no frame record is stored */
    bool may_give_up;
};

enum way {
    FROM_PROLOGUE = 1,
    FROM_RECORDS = 2,
    FROM_RETURN = 4
};

static bool find_rule(enum way way, struct jl_code_reader *reader, size_t size, struct jl_pc pc,
                      struct jl_rule *rule)
{
    return way == FROM_PROLOGUE  ? jl_rule_from_prologue(reader, CODE, CODE + size, pc, rule)
           : way == FROM_RECORDS ? jl_rule_from_frame_records(reader, pc, rule)
                                 : jl_rule_from_return(reader, pc, rule);
}

static void check_moment(enum jl_arch arch, enum way way, const void *code, size_t size,
                         struct moment moment)
{
    unsigned char page[4096] = {0};
    uint64_t stack[32] = {0};
    const struct jl_cpu *cpu = jl_cpu_for(arch);
    const struct jl_piece pieces[] = {{STACK, sizeof stack, (unsigned char *)stack},
                                      {CODE, sizeof page, memcpy(page, code, size)}};
    struct jl_memory memory = {pieces, 2};
    struct jl_walk walk = {cpu, &memory, {.pc = {CODE + moment.offset}}};
    jl_register_set(&walk.registers, cpu->sp, TOP - moment.sp_depth);
    jl_register_set(&walk.registers, cpu->fp,
                    moment.fp_depth ? TOP - moment.fp_depth : CALLERS_FRAME);
    if (cpu->has_link_register)
        jl_register_set(&walk.registers, JL_ARM_LR, moment.fp_depth ? 1 : RETURN_ADDRESS);
    else
        stack[31] = RETURN_ADDRESS;
    if (moment.record_depth) {
        stack[32 - moment.record_depth / 8] = CALLERS_FRAME;
        stack[33 - moment.record_depth / 8] = RETURN_ADDRESS;
    }

    struct jl_code_reader reader = {cpu, &memory};
    struct jl_rule rule;
    if (!find_rule(way, &reader, size, walk.registers.pc, &rule)) {
        assert_true(moment.may_give_up);
        return;
    }
    assert_int_equal(jl_walk_step(&walk, &rule), JL_STEPPED);
    assert_int_equal(walk.registers.pc.address, RETURN_ADDRESS);
    assert_int_equal(walk.registers.value[cpu->fp], CALLERS_FRAME);
    if (way != FROM_RECORDS) /* whose callers do not need it */
        assert_int_equal(walk.registers.value[cpu->sp], TOP);
}

static void check_function(enum jl_arch arch, unsigned ways, const void *code, size_t size,
                           const struct moment *moments, size_t count)
{
    for (unsigned way = 1; way <= ways; way *= 2) {
        for (size_t i = 0; way & ways && i < count; i++)
            check_moment(arch, way, code, size, moments[i]);
    }
}
#define CHECK_FUNCTION(arch, ways, code, moments) \
    check_function(arch, ways, code, sizeof(code), moments, JL_COUNT_OF(moments))

static void x86_frame_record(void **state)
{
    (void)state;
    /* push rbp; mov rbp, rsp; sub rsp, 16; call rax; add rsp, 16; pop rbp; ret */
    const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 0x10,
                                  0xff, 0xd0, 0x48, 0x83, 0xc4, 0x10, 0x5d, 0xc3};
    const struct moment moments[] = {{0, 8},          {1, 16, 0, 16},   {4, 16, 16, 16},
                                     {8, 32, 16, 16}, {10, 32, 16, 16}, {14, 16, 16, 16},
                                     {15, 8}};
    CHECK_FUNCTION(JL_ARCH_X86_64, FROM_PROLOGUE | FROM_RECORDS | FROM_RETURN, code, moments);
}

static void x86_tail_call_is_right_or_given_up(void **state)
{
    (void)state;
    /* push rbp; mov rbp, rsp; nop; pop rbp; jmp rax */
    const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x90, 0x5d, 0xff, 0xe0};
    const struct moment moments[] = {{4, 16, 16, 16}, {5, 16, 16, 16}, {6, 8, .may_give_up = true}};
    CHECK_FUNCTION(JL_ARCH_X86_64, FROM_PROLOGUE | FROM_RECORDS, code, moments);
}

static void x86_call_that_never_returns(void **state)
{
    (void)state;
    /* push rax; call rax. Then the next function: push rbx; call rax; pop rbx; ret */
    const unsigned char code[] = {0x50, 0xff, 0xd0, 0x53, 0xff, 0xd0, 0x5b, 0xc3};
    const struct moment moments[] = {{0, 8, .may_give_up = true}, {1, 16, .may_give_up = true}};
    CHECK_FUNCTION(JL_ARCH_X86_64, FROM_RETURN, code, moments);
}

static void arm_frame_record(void **state)
{
    (void)state;
    const uint32_t code[] = {0xd503237f,  /* pacibsp */
                             0xd100c3ff,  /* sub sp, sp, 48 */
                             0xa9027bfd,  /* stp x29, x30, [sp, 32] */
                             0x910083fd,  /* add x29, sp, 32 */
                             0xd63f0000,  /* blr x0 */
                             0xa9427bfd,  /* ldp x29, x30, [sp, 32] */
                             0x9100c3ff,  /* add sp, sp, 48 */
                             0xd65f0fff}; /* retab */
    const struct moment moments[] = {
        {0}, {4}, {8, 48}, {12, 48, 0, 16}, {16, 48, 16, 16}, {20, 48, 16, 16}, {24, 48}, {28}};
    CHECK_FUNCTION(JL_ARCH_AARCH64, FROM_PROLOGUE | FROM_RECORDS | FROM_RETURN, code, moments);
}

static void arm_leaf_has_no_record(void **state)
{
    (void)state;
    const uint32_t code[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0}; /* subs x0, 1; b.ne back; ret */
    const struct moment moments[] = {{0}, {4}, {8}};
    CHECK_FUNCTION(JL_ARCH_AARCH64, FROM_RECORDS | FROM_RETURN, code, moments);
}

struct length_tally {
    size_t decoded, agreed;
};

static int compare_lengths(struct dl_phdr_info *image, size_t size, void *context)
{
    struct length_tally *tally = context;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t i = 0; size && strstr(image->dlpi_name, "/libc.so") && i < image->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &image->dlpi_phdr[i];
        const unsigned char *code = (const void *)(image->dlpi_addr + segment->p_vaddr);
        ZydisDecodedInstruction theirs;
        for (size_t at = 0; segment->p_flags & PF_X && at + 16 < segment->p_filesz; at++) {
            if (!ZYAN_SUCCESS(
                    ZydisDecoderDecodeInstruction(&decoder, NULL, code + at, 15, &theirs)))
                continue;
            struct jl_effect ours = jl_x86_effect_of(code + at, 15);
            assert_true(ours.kind == JL_EFFECT_STOPS || ours.length == theirs.length);
            tally->decoded++;
            tally->agreed += ours.kind != JL_EFFECT_STOPS;
            at += theirs.length - 1u;
        }
    }
    return 0;
}

static void x86_lengths_agree_with_zydis_throughout_libc(void **state)
{
    (void)state;
#ifndef __x86_64__
    skip(); /* libc is not x86 code */
#endif
    struct length_tally tally = {0};
    dl_iterate_phdr(compare_lengths, &tally);
    assert_true(tally.decoded > 100000 && tally.agreed > tally.decoded / 100 * 99);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_frame_record),
        cmocka_unit_test(x86_tail_call_is_right_or_given_up),
        cmocka_unit_test(x86_call_that_never_returns),
        cmocka_unit_test(arm_frame_record),
        cmocka_unit_test(arm_leaf_has_no_record),
        cmocka_unit_test(x86_lengths_agree_with_zydis_throughout_libc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
