#include "helpers/made_code.h"

#include <elf.h>
#include <stdio.h>

#include "formats/jitdump.h"
#include "unit.h"

struct bytes {
    const char *data;
    size_t size;
};
#define BYTES(text)            \
    {                          \
        text, sizeof(text) - 1 \
    }

struct function {
    struct bytes code, cfi;
    uint64_t return_offset;
};

struct machine {
    struct bytes initial_cfi;
    struct function functions[MADE_FUNCTION_COUNT];
};

static const struct machine x86_64 = {
    BYTES("\x0c\x07\x08\x90\x01"),
    {
        /* call rax; hlt */
        {BYTES("\xff\xd0\xf4"), BYTES("\x07\x10"), 2},
        /* push rbp; mov rbp, rsp; call rax; pop rbp; ret */
        {BYTES("\x55\x48\x89\xe5\xff\xd0\x5d\xc3"),
         BYTES("\x41\x0e\x10\x86\x02\x43\x0d\x06\x43\x0c\x07\x08"), 6},
        /* sub rsp, 24; call rax; add rsp, 24; ret */
        {BYTES("\x48\x83\xec\x18\xff\xd0\x48\x83\xc4\x18\xc3"), BYTES("\x44\x0e\x20\x46\x0e\x08"),
         6},
        /* nop; ret */
        {BYTES("\x90\xc3"), BYTES("")},
    }};

static const struct machine aarch64 = {
    BYTES("\x0c\x1f\x00"),
    {
        /* blr x0; brk 0 */
        {BYTES("\x00\x00\x3f\xd6\x00\x00\x20\xd4"), BYTES("\x07\x1e"), 4},
        /* paciasp; stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; retaa */
        {BYTES("\x3f\x23\x03\xd5\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc1\xa8"
               "\xff\x0b\x5f\xd6"),
         BYTES("\x44\x2d\x44\x0e\x10\x9d\x02\x9e\x01\x4c\xdd\xde\x0e\x00"), 16},
        /* sub sp, sp, 32; str x30, [sp, 24]; blr x0; ldr x30, [sp, 24]; add sp, sp, 32; ret */
        {BYTES("\xff\x83\x00\xd1\xfe\x0f\x00\xf9\x00\x00\x3f\xd6\xfe\x0f\x40\xf9\xff\x83\x00\x91"
               "\xc0\x03\x5f\xd6"),
         BYTES("\x44\x0e\x20\x44\x9e\x01\x4c\xde\x0e\x00"), 12},
        /* nop; ret */
        {BYTES("\x1f\x20\x03\xd5\xc0\x03\x5f\xd6"), BYTES("")},
    }};

static const struct machine *machine_of(const struct jl_cpu *cpu)
{
    return cpu->arch == JL_ARCH_AARCH64 ? &aarch64 : &x86_64;
}

uint64_t made_return_offset(const struct jl_cpu *cpu, enum made_function function)
{
    return machine_of(cpu)->functions[function].return_offset;
}

void made_put_code(struct jl_buffer *out, const struct jl_cpu *cpu, enum made_function function)
{
    struct bytes code = machine_of(cpu)->functions[function].code;
    jl_put_bytes(out, code.data, code.size);
    jl_put_padding(out, out->size - code.size, MADE_FUNCTION_SIZE);
}

static void end_cfi_entry(struct jl_buffer *out, size_t start, struct bytes instructions)
{
    jl_put_bytes(out, instructions.data, instructions.size);
    jl_put_padding(out, start, 8);
    jl_patch_u32(out, start, (uint32_t)(out->size - start - 4));
}

/* For functions that follow one another from code_offset, which counts from the buffer's start. */
static void put_eh_frame(struct jl_buffer *out, const struct jl_cpu *cpu, enum made_function first,
                         size_t count, size_t code_offset)
{
    size_t cie = out->size;
    jl_put_u64(out, 0);
    jl_put_bytes(out, "\1zR\0\1\x78", 6); /* code counts in bytes, and data in words downwards */
    jl_put_u8(out, cpu->return_column);
    jl_put_bytes(out, "\1\x1b", 2); /* addresses are four bytes, relative to their place */
    end_cfi_entry(out, cie, machine_of(cpu)->initial_cfi);
    for (size_t i = 0; i < count; i++) {
        size_t fde = out->size;
        jl_put_u32(out, 0);
        jl_put_u32(out, (uint32_t)(out->size - cie));
        jl_put_u32(out, (uint32_t)(code_offset + i * MADE_FUNCTION_SIZE - out->size));
        jl_put_u32(out, MADE_FUNCTION_SIZE);
        jl_put_u8(out, 0);
        end_cfi_entry(out, fde, machine_of(cpu)->functions[first + i].cfi);
    }
    jl_put_u64(out, 0);
}

enum section {
    TEXT = 1,
    EH_FRAME,
    SYMBOLS,
    STRINGS,
    SECTION_COUNT
};

static uint32_t add_string(struct jl_buffer *strings, const char *prefix, const char *text)
{
    size_t start = strings->size;
    jl_put_bytes(strings, prefix, strlen(prefix));
    jl_put_bytes(strings, text, strlen(text) + 1);
    return (uint32_t)start;
}

static void put_sections(struct jl_buffer *out, const struct jl_cpu *cpu, const char *prefix,
                         Elf64_Shdr *sections)
{
    static const char *const names[] = {"start", "framed", "frameless", "leaf"};
    struct jl_buffer strings = {0};
    jl_put_u8(&strings, 0);
    sections[TEXT] = (Elf64_Shdr){add_string(&strings, "", ".text"), SHT_PROGBITS,
                                  SHF_ALLOC | SHF_EXECINSTR, out->size, out->size};
    for (enum made_function function = 0; function < MADE_FUNCTION_COUNT; function++)
        made_put_code(out, cpu, function);
    sections[EH_FRAME] = (Elf64_Shdr){add_string(&strings, "", ".eh_frame"), SHT_PROGBITS,
                                      SHF_ALLOC, out->size, out->size};
    put_eh_frame(out, cpu, 0, MADE_FUNCTION_COUNT, MADE_TEXT_OFFSET);
    sections[SYMBOLS] = (Elf64_Shdr){add_string(&strings, "", ".symtab"),
                                     SHT_SYMTAB,
                                     .sh_offset = out->size,
                                     .sh_link = STRINGS,
                                     .sh_info = 1,
                                     .sh_entsize = sizeof(Elf64_Sym)};
    jl_put_bytes(out, &(Elf64_Sym){0}, sizeof(Elf64_Sym));
    for (size_t i = 0; i < MADE_FUNCTION_COUNT; i++) {
        Elf64_Sym symbol = {add_string(&strings, prefix, names[i]),
                            ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                            0,
                            TEXT,
                            MADE_TEXT_OFFSET + i * MADE_FUNCTION_SIZE,
                            MADE_FUNCTION_SIZE};
        jl_put_bytes(out, &symbol, sizeof symbol);
    }
    sections[STRINGS] =
        (Elf64_Shdr){add_string(&strings, "", ".strtab"), SHT_STRTAB, .sh_offset = out->size};
    jl_put_bytes(out, strings.bytes, strings.size);
    jl_put_padding(out, 0, 8);
    for (size_t i = TEXT; i < SECTION_COUNT; i++)
        sections[i].sh_size =
            (i == STRINGS ? out->size : sections[i + 1].sh_offset) - sections[i].sh_offset;
    jl_buffer_deinit(&strings);
}

void made_write_elf(const char *path, const struct jl_cpu *cpu, const char *prefix)
{
    struct jl_buffer out = {0};
    Elf64_Shdr sections[SECTION_COUNT] = {0};
    jl_put_bytes(&out, (char[MADE_TEXT_OFFSET]){0}, MADE_TEXT_OFFSET);
    put_sections(&out, cpu, prefix, sections);
    Elf64_Ehdr header = {.e_ident = ELFMAG "\2\1\1",
                         .e_type = ET_DYN,
                         .e_machine = cpu->elf_machine,
                         .e_version = EV_CURRENT,
                         .e_phoff = sizeof header,
                         .e_shoff = out.size,
                         .e_ehsize = sizeof header,
                         .e_phentsize = sizeof(Elf64_Phdr),
                         .e_phnum = 1,
                         .e_shentsize = sizeof *sections,
                         .e_shnum = SECTION_COUNT,
                         .e_shstrndx = STRINGS};
    uint64_t loaded = sections[SYMBOLS].sh_offset;
    Elf64_Phdr segment = {PT_LOAD, PF_R | PF_X, .p_filesz = loaded, .p_memsz = loaded,
                          .p_align = 4096};
    jl_put_bytes(&out, sections, sizeof sections);
    assert_false(out.has_failed);
    memcpy(out.bytes, &header, sizeof header);
    memcpy(out.bytes + sizeof header, &segment, sizeof segment);
    FILE *file = fopen(path, "wbe");
    assert_non_null(file);
    assert_int_equal(fwrite(out.bytes, 1, out.size, file), out.size);
    assert_int_equal(fclose(file), 0);
    jl_buffer_deinit(&out);
}

void made_put_dump_header(struct jl_buffer *out, const struct jl_cpu *cpu, uint32_t pid,
                          uint64_t time)
{
    struct jl_jitdump_header header = {
        JL_JITDUMP_MAGIC, JL_JITDUMP_VERSION, sizeof header, cpu->elf_machine, 0, pid, time};
    jl_put_bytes(out, &header, sizeof header);
}

static size_t begin_record(struct jl_buffer *out, enum jl_jitdump_id id, uint64_t time)
{
    size_t start = out->size;
    jl_put_bytes(out, &(struct jl_jitdump_prefix){id, 0, time}, sizeof(struct jl_jitdump_prefix));
    return start;
}

static void end_record(struct jl_buffer *out, size_t start)
{
    jl_patch_u32(out, start + offsetof(struct jl_jitdump_prefix, size),
                 (uint32_t)(out->size - start));
}

static void put_unwinding(struct jl_buffer *out, const struct jl_cpu *cpu, struct made_load load)
{
    static const unsigned char header[20] = {1, 0x1b, 0x03, 0x3b};
    size_t start = begin_record(out, JL_JITDUMP_UNWINDING, load.time);
    struct jl_buffer data = {0};
    put_eh_frame(&data, cpu, load.function, 1, -(size_t)MADE_FUNCTION_SIZE);
    jl_put_bytes(&data, header, sizeof header);
    struct jl_jitdump_unwinding fields = {data.size, sizeof header};
    jl_put_bytes(out, &fields, sizeof fields);
    jl_put_bytes(out, data.bytes, data.size);
    end_record(out, start);
    jl_buffer_deinit(&data);
}

void made_put_load(struct jl_buffer *out, const struct jl_cpu *cpu, uint32_t pid,
                   struct made_load load)
{
    if (load.has_unwind_data)
        put_unwinding(out, cpu, load);
    size_t start = begin_record(out, JL_JITDUMP_LOAD, load.time);
    struct jl_jitdump_load fields = {pid,  pid, load.address, load.address, MADE_FUNCTION_SIZE,
                                     start};
    jl_put_bytes(out, &fields, sizeof fields);
    jl_put_bytes(out, load.name, strlen(load.name) + 1);
    made_put_code(out, cpu, load.function);
    end_record(out, start);
}
