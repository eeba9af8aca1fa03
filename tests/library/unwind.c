/* Unwind data in each of its forms, and ELF images. */
#include <sys/mman.h>
#include <unwind.h>

#include "base/hash.h"
#include "suite.h"
#include "toy.h"
#include "unwind/cfi.h"

static const struct dumped_function *register_and_read(struct jitlens_function function)
{
    struct jitlens_agent *agent = open_agent(JITLENS_JITDUMP, 0);
    CHECK_OK(jitlens_register_functions(agent, &function, 1));
    jitlens_close(agent);
    struct dump dump = read_dump(dump_path(getpid()));
    return &dump.functions[dump.count - 1];
}

static uint64_t frames_address(const struct dumped_function *function)
{
    return function->load.address + (function->load.size + 7) / 8 * 8;
}

/* The frame at an offset, found through the header as perf does: "sp+16" and where fp is saved. */
static const char *frame_at(const struct dumped_function *function, size_t offset)
{
    const struct jl_cursor *frames = &function->frames;
    struct jl_cfi cfi = {
        .cpu = jl_cpu_for(JL_ARCH_HOST),
        .frames = {frames_address(function), frames->size, frames->data},
        .header = {frames_address(function) + frames->size, function->unwinding.header_size,
                   frames->data + frames->size},
    };
    struct jl_rule rule;
    CHECK(jl_cfi_header_count(&cfi) > 0);
    CHECK(jl_cfi_rule_at(&cfi, function->load.address + offset, &rule));
    const char *saved = "";
    for (size_t i = 0; i < rule.save_count; i++) {
        if (rule.saves[i].target == cfi.cpu->fp && rule.saves[i].loads)
            saved = formatted(" %d", rule.saves[i].offset[0]);
    }
    return formatted("%s+%d%s", rule.cfa.base == cfi.cpu->sp ? "sp" : "fp", rule.cfa.offset[0],
                     saved);
}

CASE(rows_hold_from_their_offset_to_the_next)
{
    unsigned fp = jl_cpu_for(JL_ARCH_HOST)->fp;
    struct jitlens_unwind_row rows[] = {
        {4, 0, 16}, {100, 0, 100000}, {400, JITLENS_ROW_FROM_FRAME_POINTER, 32}, {90000, 0, 8}};
    rows[1].saved[fp] = rows[2].saved[fp] = 70000;
    const struct dumped_function *function = register_and_read(
        FUNCTION(.name = "f", .code = some_code + 3, .size = 90001, .rows = rows, .row_count = 4));
    CHECK(!strcmp(frame_at(function, 3), JL_ARCH_HOST == JL_ARCH_X86_64 ? "sp+8" : "sp+0"));
    CHECK(!strcmp(frame_at(function, 4), "sp+16") && !strcmp(frame_at(function, 99), "sp+16"));
    CHECK(!strcmp(frame_at(function, 399), "sp+100000 -70000"));
    CHECK(!strcmp(frame_at(function, 89999), "fp+32 -70000"));
    CHECK(!strcmp(frame_at(function, 90000), "sp+8"));
}

struct instruction {
    const char *bytes, *frame_before;
};

static void check_frame_pointer_code(const struct instruction *instructions)
{
    size_t size = 0, offsets[32], count = 0;
    for (; instructions[count].bytes; count++) {
        offsets[count] = size;
        for (const char *digits = instructions[count].bytes; *digits; digits += 2)
            some_code[size++] = (unsigned char)strtoul(formatted("%.2s", digits), NULL, 16);
    }
    const struct dumped_function *function =
        register_and_read(FUNCTION(.name = "f", .code = some_code, .size = size,
                                   .flags = JITLENS_KEEPS_FRAME_POINTER));
    for (size_t i = 0; i < count; i++)
        CHECK(!strcmp(frame_at(function, offsets[i]), instructions[i].frame_before));
}

CASE(a_frame_pointer_is_right_at_every_instruction)
{
#ifdef __x86_64__
    check_frame_pointer_code((const struct instruction[]){
        {"f30f1efa", "sp+8"},      /* endbr64 */
        {"55", "sp+8"},            /* push rbp */
        {"4889e5", "sp+16 -16"},   /* mov rbp, rsp */
        {"8b5dc3", "fp+16 -16"},   /* mov ebx, [rbp - 0x3d], which ends like "pop rbp; ret" */
        {"5d", "fp+16 -16"},       /* pop rbp */
        {"c3", "sp+8"},            /* ret */
        {"e800005d", "fp+16 -16"}, /* a call that ends like that too, */
        {"c3", "fp+16 -16"},       /* and whose last byte is looked up */
        {"c9", "fp+16 -16"},       /* leave */
        {"c3", "sp+8"},            /* ret */
        {0}});
    check_frame_pointer_code((const struct instruction[]){{"90", "fp+16 -16"}, {0}});
    check_frame_pointer_code(
        (const struct instruction[]){{"31c0", "sp+8"},        /* xor eax, eax */
                                     {"55", "sp+8"},          /* push rbp */
                                     {"89f9", "sp+16 -16"},   /* mov ecx, edi */
                                     {"488bec", "sp+16 -16"}, /* mov rbp, rsp */
                                     {"c9", "fp+16 -16"},     /* leave */
                                     {"c3", "sp+8"},          /* ret */
                                     {0}});
#else
    check_frame_pointer_code(
        (const struct instruction[]){{"3f2303d5", "sp+0"},      /* paciasp */
                                     {"fd7bbda9", "sp+0"},      /* stp x29, x30, [sp, -48]! */
                                     {"fd030091", "sp+48 -48"}, /* mov x29, sp */
                                     {"fd7bc3a8", "fp+48 -48"}, /* ldp x29, x30, [sp], 48 */
                                     {"bf2303d5", "sp+0"},      /* autiasp */
                                     {"c0035fd6", "sp+0"},      /* ret */
                                     {"1f2003d5", "fp+48 -48"}, /* nop */
                                     {0}});
    check_frame_pointer_code(
        (const struct instruction[]){{"ff0301d1", "sp+0"},      /* sub sp, sp, 64 */
                                     {"fd7b03a9", "sp+64"},     /* stp x29, x30, [sp, 48] */
                                     {"fdc30091", "sp+64 -16"}, /* add x29, sp, 48 */
                                     {"fd7b43a9", "fp+16 -16"}, /* ldp x29, x30, [sp, 48] */
                                     {"ff030191", "sp+64"},     /* add sp, sp, 64 */
                                     {"00000014", "sp+0"},      /* b */
                                     {"1f2003d5", "fp+16 -16"}, /* nop */
                                     {0}});
    check_frame_pointer_code(
        (const struct instruction[]){{"000100b4", "sp+0"},      /* cbz x0 */
                                     {"f30f1ff8", "sp+0"},      /* str x19, [sp, -16]! */
                                     {"fd7bbfa9", "sp+16"},     /* stp x29, x30, [sp, -16]! */
                                     {"fd030091", "sp+32 -32"}, /* mov x29, sp */
                                     {"fd7bc1a8", "fp+32 -32"}, /* ldp x29, x30, [sp], 16 */
                                     {"f30741f8", "sp+16"},     /* ldr x19, [sp], 16 */
                                     {"c0035fd6", "sp+0"},      /* ret */
                                     {0}});
#endif
}

CASE(unwind_data_is_mapped_only_where_there_is_room)
{
    struct jitlens_function function =
        FUNCTION(.name = "f", .code = some_code, .size = 13, .flags = JITLENS_FRAMELESS);
    CHECK_OK(jitlens_unwind_room(&function, &function.room));
    const struct dumped_function *dumped = register_and_read(function);
    CHECK(dumped->unwinding.mapped_size == dumped->unwinding.size);
    CHECK(16 + dumped->unwinding.mapped_size == function.size + function.room);
    function.room--;
    dumped = register_and_read(function);
    CHECK(dumped->unwinding.mapped_size == 0 && dumped->frames.size);
    CHECK_OK(jitlens_unwind_room(&FUNCTION(.size = 13), &function.room));
    CHECK(function.room == 0);
}

CASE(a_ready_eh_frame_is_relocated)
{
    const struct jitlens_unwind_row row = {8, 0, 64};
    const struct dumped_function *whole = register_and_read(
        FUNCTION(.name = "whole", .code = some_code, .size = 1000, .rows = &row, .row_count = 1));
    struct jitlens_function part =
        FUNCTION(.name = "part", .code = some_code + 4, .size = 21, .eh_frame = whole->frames.data,
                 .eh_frame_size = whole->frames.size);
    size_t room;
    CHECK_FAILS(jitlens_unwind_room(&part, &room), JITLENS_INVALID, "eh_frame_address");
    part.eh_frame_address = (const void *)(uintptr_t)frames_address(whole);
    const struct dumped_function *dumped = register_and_read(part);
    CHECK(strcmp(frame_at(dumped, 3), "sp+64") != 0 && !strcmp(frame_at(dumped, 4), "sp+64"));
}

#ifdef __GLIBC__ /* libgcc's unwinder, as Debian builds it, does not link with musl */
void __register_frame(void *frames);

static uintptr_t walked[64];
static size_t walked_count;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *unused)
{
    (void)unused;
    walked[walked_count++] = _Unwind_GetRegionStart(context);
    return walked_count < JL_COUNT_OF(walked) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static uint64_t walk_stack(uint64_t x)
{
    _Unwind_Backtrace(note_frame, NULL);
    return x;
}

CASE(libgcc_unwinds_through_the_example_jit)
{
    struct jitlens_agent *agent = open_agent(JITLENS_JITDUMP, 0);
    struct toy *toy = toy_create(agent);
    CHECK(toy && toy_add_host_function(toy, "walk", walk_stack));
    CHECK(toy_load(toy, "test.toy",
                   "function inner\nadd 4\ncall walk\nend\n"
                   "function outer\nrepeat 3\nmultiply 2\nend\ncall inner\nend\n"));
    CHECK(toy_optimise(toy, "outer"));
    struct dump dump = read_dump(dump_path(getpid()));
    for (size_t i = 0; i < dump.count; i++) {
        const struct dumped_function *function = &dump.functions[i];
        void *code = (void *)(uintptr_t)function->load.address;
        void *frames = (void *)(uintptr_t)frames_address(function);
        CHECK(mprotect(code, 1024, PROT_READ | PROT_WRITE) == 0);
        __register_frame(memcpy(frames, function->frames.data, function->frames.size));
        CHECK(mprotect(code, 1024, PROT_READ | PROT_EXEC) == 0);
    }
    CHECK(toy_find(toy, "outer")(1) == 12);
    size_t at = 0;
    while (walked[at] != (uintptr_t)walk_stack)
        CHECK(++at < 4);
    CHECK(walked[at + 1] == (uintptr_t)toy_find(toy, "inner"));
    CHECK(walked[at + 2] == (uintptr_t)toy_find(toy, "outer"));
    CHECK(walked[at + 3] == (uintptr_t)libgcc_unwinds_through_the_example_jit &&
          walked_count > at + 5);
    _exit(0); /* libgcc still points into the code */
}
#endif

static const char *rename_one(void *context, const char *symbol, size_t offset)
{
    (void)offset;
    ++*(size_t *)context;
    return strcmp(symbol, "jitlens_open") == 0 ? "renamed" : NULL;
}

CASE(an_elf_image_gives_its_functions_and_their_unwind_data)
{
    size_t offered = 0;
    struct jitlens_elf elf = {.struct_size = sizeof elf,
                              .rename = rename_one,
                              .context = &offered,
                              .tier = JITLENS_TIER_STUB};
    elf.image = read_file("/proc/self/exe", &elf.image_size);
    struct jitlens_agent *agent = open_agent(JITLENS_JITDUMP, 0);
    CHECK_OK(jitlens_register_elf(agent, &elf));
    jitlens_close(agent);
    struct dump dump = read_dump(dump_path(getpid()));
    CHECK(offered > 100 && dump.count == 1 && !strcmp(dump.functions->name, "renamed [stub]"));
    CHECK(dump.functions->load.address - (uintptr_t)elf.image < elf.image_size);
    CHECK(
        !memcmp(dump.functions->code, (void *)(uintptr_t)jitlens_open, dump.functions->load.size));
    CHECK(!strcmp(frame_at(dump.functions, 0), JL_ARCH_HOST == JL_ARCH_X86_64 ? "sp+8" : "sp+0"));
}

CASE(a_damaged_elf_image_is_refused_or_read_within_bounds)
{
    size_t offered = 0, refused = 0;
    struct jitlens_elf elf = {.struct_size = sizeof elf, .rename = rename_one, .context = &offered};
    unsigned char *image = (unsigned char *)read_file("/proc/self/exe", &elf.image_size);
    struct jitlens_agent *agent = open_agent(JITLENS_GDB, 0);
    elf.image = image;
    for (uint64_t round = 1; round <= 150; round++) {
        uint64_t random = jl_hash_word(round);
        /* The header, or the section table at the end. */
        unsigned char *byte =
            round % 3 ? image + elf.image_size - 1 - random % 2048 : image + random % 64;
        *byte ^= 0xff;
        refused += jitlens_register_elf(agent, &elf) != JITLENS_OK;
        *byte ^= 0xff;
    }
    CHECK(refused > 5 && refused < 150);
    elf.image_size--;
    CHECK_FAILS(jitlens_register_elf(agent, &elf), JITLENS_INVALID, "cut off");
    jitlens_close(agent);
}
