/* The compiled tables against libdw's reading of the same CFI, and against hand-made entries. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "arch/aarch64/registers.h"
#include "arch/x86_64/registers.h"
#include "symbols/image.h"
#include "unit.h"
#include "unwind/table.h"
#include "unwind/walk.h"

static const struct jl_formula *save_of(const struct jl_rule *rule, unsigned number)
{
    for (size_t i = 0; i < rule->save_count; i++) {
        if (rule->saves[i].target == number)
            return &rule->saves[i];
    }
    return NULL;
}

static void assert_same_saves(Dwarf_Frame *frame, const struct jl_rule *rule)
{
    for (int number = 0; number < JL_REGISTER_COUNT; number++) {
        Dwarf_Op room[3], *operations;
        size_t count;
        if (!(jl_cpu_for(JL_ARCH_HOST)->callee_saved >> number & 1))
            continue;
        assert_int_equal(dwarf_frame_register(frame, number, room, &operations, &count), 0);
        const struct jl_formula *save = save_of(rule, (unsigned)number);
        if (count == 2 && operations[0].atom == DW_OP_call_frame_cfa) {
            assert_non_null(save);
            assert_int_equal(save->offset[0], (int32_t)operations[1].number);
        } else if (count == 0) {
            assert_true(!save || save->base == JL_BASE_UNKNOWN);
        }
    }
}

/* Returns whether libdw has a rule there that could be compared. */
static bool assert_same_rule(Dwarf_CFI *reference, uint64_t address, const struct jl_rule *rule)
{
    Dwarf_Frame *frame;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_cfi_addrframe(reference, address, &frame) != 0) {
        assert_null(rule);
        return false;
    }
    assert_non_null(rule);
    bool is_sum = !(rule->flags & JL_RULE_ROOT) &&
                  dwarf_frame_cfa(frame, &operations, &count) == 0 && count == 1;
    if (is_sum) {
        assert_int_equal(rule->cfa.base, operations[0].number);
        assert_int_equal(rule->cfa.offset[0], (int32_t)operations[0].number2);
        assert_same_saves(frame, rule);
    }
    free(frame);
    return is_sum;
}

static void tables_agree_with_libdw_all_over_libc(void **state)
{
    (void)state;
    Dl_info libc;
    struct jl_error error;
    assert_true(dladdr(stdout, &libc));
    struct jl_image *image =
        jl_image_open(open(libc.dli_fname, O_RDONLY), libc.dli_fname, NULL, &error);
    assert_non_null(image);
    struct jl_cfi cfi = {.cpu = jl_cpu_for(JL_ARCH_HOST), .method = JL_BY_TABLE};
    assert_true(jl_image_eh_frame(image, &cfi.frames, &cfi.header));
    struct jl_rule_set rules = {0};
    struct jl_table *table = jl_table_create(&rules, &cfi);
    cfi.header.size = 0;
    struct jl_table *without_header = jl_table_create(&rules, &cfi);

    int fd = open(libc.dli_fname, O_RDONLY);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *reference = dwarf_getcfi_elf(elf);
    size_t compared = 0;
    for (uint64_t address = 0; address < cfi.frames.address; address += 5) {
        const struct jl_rule *rule = jl_table_find(table, address);
        compared += assert_same_rule(reference, address, rule);
        assert_ptr_equal(rule, jl_table_find(without_header, address));
    }
    assert_true(compared > 100000);

    dwarf_cfi_end(reference);
    elf_end(elf);
    close(fd);
    jl_table_destroy(table);
    jl_table_destroy(without_header);
    jl_rule_set_deinit(&rules);
    jl_image_destroy(image);
}

enum {
    CODE = 0x1000,
    STACK = 0x8000,
    CALLER = 0x4321
};

/* One CIE and one FDE, for 64 bytes at CODE, whose instructions the test appends. */
struct made_cfi {
    unsigned char bytes[128];
    struct jl_cfi cfi;
};

static void make_cfi(struct made_cfi *made, enum jl_arch arch, const char *instructions,
                     size_t size)
{
    static const unsigned char x86_cie[] = {16, 0,    0,  0,    0, 0, 0,    0, 1, 0,
                                            1,  0x78, 16, 0x0c, 7, 8, 0x90, 1, 0, 0};
    static const unsigned char arm_cie[] = {16, 0,    0,  0,    0,  0, 0, 0, 1, 0,
                                            4,  0x78, 30, 0x0c, 31, 0, 0, 0, 0, 0};
    const uint32_t fde[] = {(uint32_t)(20 + size), 24, CODE, 0, 64, 0};
    memcpy(made->bytes, arch == JL_ARCH_X86_64 ? x86_cie : arm_cie, sizeof x86_cie);
    memcpy(made->bytes + sizeof x86_cie, fde, sizeof fde);
    memcpy(made->bytes + sizeof x86_cie + sizeof fde, instructions, size);
    made->cfi = (struct jl_cfi){.cpu = jl_cpu_for(arch),
                                .frames = {0, sizeof x86_cie + sizeof fde + size, made->bytes},
                                .method = JL_BY_TABLE};
}

#define MAKE_CFI(made, arch, text) make_cfi(made, arch, text, sizeof(text) - 1)

static enum jl_ending step(const struct made_cfi *made, uint64_t offset, const uint64_t *words,
                           size_t count, struct jl_registers *registers)
{
    struct jl_rule rule;
    assert_true(jl_cfi_rule_at(&made->cfi, CODE + offset, &rule));
    struct jl_piece stack = {STACK, count * sizeof *words, (const unsigned char *)words};
    struct jl_memory memory = {.pieces = &stack, .piece_count = 1};
    struct jl_walk walk = {.cpu = made->cfi.cpu, .memory = &memory, .registers = *registers};
    walk.registers.pc.address = CODE + offset;
    jl_register_set(&walk.registers, walk.cpu->sp, STACK);
    enum jl_ending ending = jl_walk_step(&walk, &rule);
    *registers = walk.registers;
    return ending;
}

static void a_plt_expression_depends_on_the_pc(void **state)
{
    (void)state;
    struct made_cfi made;
    /* rsp + 8 + (((rip & 15) >= 11) << 3) */
    MAKE_CFI(&made, JL_ARCH_X86_64, "\x0f\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22");
    const uint64_t words[] = {CALLER, CALLER + 1};
    for (uint64_t offset = 0; offset < 32; offset++) {
        struct jl_registers registers = {0};
        assert_int_equal(step(&made, offset, words, 2, &registers), JL_STEPPED);
        assert_int_equal(registers.pc.address, words[offset % 16 >= 11]);
    }
}

static void two_loads_reach_another_stack(void **state)
{
    (void)state;
    struct made_cfi made;
    MAKE_CFI(&made, JL_ARCH_X86_64, "\x0f\x06\x77\x08\x06\x06\x23\x08"); /* [[rsp + 8]] + 8 */
    uint64_t words[] = {0, STACK + 16, STACK + 24, CALLER};
    struct jl_registers registers = {0};
    assert_int_equal(step(&made, 0, words, 4, &registers), JL_STEPPED);
    assert_int_equal(registers.pc.address, CALLER);
    words[2] = 0x900000;
    assert_int_equal(step(&made, 0, words, 4, &registers), JL_END_OTHER_STACK);
    words[2] = STACK + 4096;
    assert_int_equal(step(&made, 0, words, 4, &registers), JL_END_COPY_RAN_OUT);
}

static void a_bare_register_stands_for_its_value(void **state)
{
    (void)state;
    struct made_cfi made;
    MAKE_CFI(&made, JL_ARCH_X86_64, "\x0f\x04\x57\x06\x23\x08"); /* DW_OP_reg7: [rsp] + 8 */
    struct jl_registers registers = {0};
    assert_int_equal(step(&made, 0, (uint64_t[]){STACK + 16, 0, CALLER}, 3, &registers),
                     JL_STEPPED);
    assert_int_equal(registers.pc.address, CALLER);
}

static void an_endless_expression_is_given_up(void **state)
{
    (void)state;
    struct made_cfi made;
    MAKE_CFI(&made, JL_ARCH_X86_64, "\x0f\x03\x2f\xfd\xff");
    struct jl_registers registers = {0};
    assert_int_equal(step(&made, 0, (uint64_t[]){CALLER}, 1, &registers), JL_END_NO_RULE);
}

static void a_popped_register_keeps_its_value_and_scratch_ones_are_lost(void **state)
{
    (void)state;
    struct made_cfi made;
    MAKE_CFI(&made, JL_ARCH_X86_64,
             "\x83\x02"); /* rbx is still said to be below the return address */
    struct jl_registers registers = {0};
    jl_register_set(&registers, JL_X86_RBX, 77);
    jl_register_set(&registers, JL_X86_RAX, 1);
    assert_int_equal(step(&made, 0, (uint64_t[]){CALLER}, 1, &registers), JL_STEPPED);
    assert_int_equal(registers.known, 1u << JL_X86_RBX | 1u << JL_X86_RSP);
    assert_int_equal(registers.value[JL_X86_RBX], 77);
}

static void aarch64_returns_through_a_signed_link_register(void **state)
{
    (void)state;
    struct made_cfi made;
    MAKE_CFI(&made, JL_ARCH_AARCH64, "\x2d\x41\x0e\x10\x9d\x02\x9e\x01");
    const uint64_t signature = UINT64_C(0x5a) << 48, words[] = {0x9000, CALLER | signature};
    struct jl_registers registers = {0};
    assert_int_equal(step(&made, 0, words, 2, &registers), JL_END_NO_RULE);
    jl_register_set(&registers, JL_ARM_LR, (CALLER + 4) | signature);
    assert_int_equal(step(&made, 0, words, 2, &registers), JL_STEPPED);
    assert_int_equal(registers.pc.address, CALLER + 4);
    assert_false(jl_register_known(&registers, JL_ARM_LR));
    assert_int_equal(step(&made, 4, words, 2, &registers), JL_STEPPED);
    assert_int_equal(registers.pc.address, CALLER);
    assert_int_equal(registers.value[JL_ARM_FP], 0x9000);
}

static void rows_that_are_set_match_a_plain_array(void **state)
{
    (void)state;
    enum {
        SPAN = 3 * 4096,
        RULE_COUNT = 5
    };
    static uint32_t expected[SPAN];
    struct jl_rule_set rules = {0};
    for (int32_t i = 1; i <= RULE_COUNT; i++)
        assert_int_equal(
            jl_rule_intern(&rules, &(struct jl_rule){.cfa = jl_formula_sum(JL_X86_RSP, 8 * i)}), i);
    struct jl_table *table = jl_table_create(&rules, NULL);
    for (uint64_t round = 1; round <= 300; round++) {
        uint64_t start = jl_hash_word(round) % SPAN, most = round % 10 ? 50 : SPAN;
        uint64_t end = JL_MIN(start + jl_hash_word(~round) % most, (uint64_t)SPAN);
        uint32_t number = (uint32_t)(round % (RULE_COUNT + 1));
        assert_true(jl_table_set(table, start, end, number));
        for (uint64_t address = start; address < end; address++)
            expected[address] = number;
    }
    for (uint64_t address = 0; address < SPAN; address++)
        assert_ptr_equal(jl_table_find(table, address),
                         jl_rule_numbered(&rules, expected[address]));
    jl_table_destroy(table);
    jl_rule_set_deinit(&rules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_agree_with_libdw_all_over_libc),
        cmocka_unit_test(a_plt_expression_depends_on_the_pc),
        cmocka_unit_test(two_loads_reach_another_stack),
        cmocka_unit_test(a_bare_register_stands_for_its_value),
        cmocka_unit_test(an_endless_expression_is_given_up),
        cmocka_unit_test(a_popped_register_keeps_its_value_and_scratch_ones_are_lost),
        cmocka_unit_test(aarch64_returns_through_a_signed_link_register),
        cmocka_unit_test(rows_that_are_set_match_a_plain_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
