#include "agent/debug_image.h"

#ifndef JITLENS_NO_GDB

#include "agent/unwind_data.h"
#include "formats/elf.h"

/* After these comes a text section for each function. */
enum image_section {
    IMAGE_STRINGS = 1,
    IMAGE_SYMBOLS,
    IMAGE_EH_FRAME,
    IMAGE_ABBREVIATIONS,
    IMAGE_INFO,
    IMAGE_LINES,
    IMAGE_FIRST_TEXT
};

static const char *const image_section_names[] = {
    "", ".strtab", ".symtab", ".eh_frame", ".debug_abbrev", ".debug_info", ".debug_line", ".text"};

struct image_writer {
    struct jl_buffer *out;
    struct jl_jit_code *const *codes;
    size_t count;
    struct jl_elf_section sections[IMAGE_FIRST_TEXT + 1];
};

static void begin_image_section(struct image_writer *writer, enum image_section number,
                                enum jl_elf_section_type type)
{
    jl_put_padding(writer->out, 0, 8);
    writer->sections[number].type = type;
    writer->sections[number].offset = writer->out->size;
    writer->sections[number].alignment = 1;
}

static void end_image_section(struct image_writer *writer, enum image_section number)
{
    writer->sections[number].size = writer->out->size - writer->sections[number].offset;
}

static void move_into_image(struct image_writer *writer, enum image_section number,
                            enum jl_elf_section_type type, struct jl_buffer *content)
{
    begin_image_section(writer, number, type);
    jl_put_bytes(writer->out, content->bytes, content->size);
    end_image_section(writer, number);
    writer->out->has_failed |= content->has_failed;
    jl_buffer_deinit(content);
}

static void put_image_symbols(struct image_writer *writer, uint32_t option_flags)
{
    struct jl_buffer strings = {0}, symbols = {0};
    for (size_t i = 0; i < JL_COUNT_OF(image_section_names); i++) {
        writer->sections[i].name = (uint32_t)strings.size;
        jl_put_code_text(&strings, image_section_names[i]);
    }
    jl_put_bytes(&symbols, &(struct jl_elf_symbol){0}, sizeof(struct jl_elf_symbol));
    for (size_t i = 0; i < writer->count; i++) {
        struct jl_elf_symbol symbol = {
            .name = (uint32_t)strings.size,
            .info = JL_ELF_GLOBAL | JL_ELF_FUNCTION,
            .section = (uint16_t)(IMAGE_FIRST_TEXT + i),
            .value = jl_code_start(writer->codes[i]),
            .size = writer->codes[i]->function->size,
        };
        jl_put_bytes(&symbols, &symbol, sizeof symbol);
        jl_put_code_name(&strings, writer->codes[i], option_flags);
        jl_put_u8(&strings, 0);
    }
    move_into_image(writer, IMAGE_STRINGS, JL_ELF_STRINGS, &strings);
    move_into_image(writer, IMAGE_SYMBOLS, JL_ELF_SYMBOLS, &symbols);
    writer->sections[IMAGE_SYMBOLS].link = IMAGE_STRINGS;
    writer->sections[IMAGE_SYMBOLS].info = 1; /* the first symbol that is not local */
    writer->sections[IMAGE_SYMBOLS].entry_size = sizeof(struct jl_elf_symbol);
}

static void put_image_eh_frame(struct image_writer *writer)
{
    begin_image_section(writer, IMAGE_EH_FRAME, JL_ELF_BYTES);
    struct jl_eh_writer frames = {.out = writer->out, .start = writer->out->size};
    for (size_t i = 0; i < writer->count; i++)
        jl_unwind_copy_entries(&frames, writer->codes[i]);
    jl_eh_end_section(&frames);
    end_image_section(writer, IMAGE_EH_FRAME);
}

static void put_image_dwarf(struct image_writer *writer)
{
    struct jl_dwarf_sections dwarf = {0};
    struct jl_buffer abbreviations = {0};
    jl_put_dwarf_abbreviations(&abbreviations);
    for (size_t i = 0; i < writer->count; i++)
        jl_put_dwarf_unit(&dwarf, writer->codes[i]);
    move_into_image(writer, IMAGE_ABBREVIATIONS, JL_ELF_BYTES, &abbreviations);
    move_into_image(writer, IMAGE_INFO, JL_ELF_BYTES, &dwarf.info);
    move_into_image(writer, IMAGE_LINES, JL_ELF_BYTES, &dwarf.line);
}

static void put_image_section_table(struct image_writer *writer)
{
    struct jl_elf_section text = writer->sections[IMAGE_FIRST_TEXT];
    text.type = JL_ELF_NO_BYTES;
    text.flags = JL_ELF_ALLOCATED | JL_ELF_INSTRUCTIONS;
    text.alignment = 1;
    jl_put_bytes(writer->out, writer->sections, IMAGE_FIRST_TEXT * sizeof text);
    for (size_t i = 0; i < writer->count; i++) {
        text.address = jl_code_start(writer->codes[i]);
        text.size = writer->codes[i]->function->size;
        jl_put_bytes(writer->out, &text, sizeof text);
    }
}

void jl_put_debug_image(struct jl_buffer *out, struct jl_jit_code *const *codes, size_t count,
                        uint32_t option_flags)
{
    struct image_writer writer = {.out = out, .codes = codes, .count = count};
    struct jl_elf_header header = {
        .identity = JL_ELF_HOST_IDENTITY,
        .type = JL_ELF_EXECUTABLE,
        .machine = JL_ELF_HOST_MACHINE,
        .version = 1,
        .size = sizeof header,
        .section_size = sizeof(struct jl_elf_section),
        .section_count = (uint16_t)(IMAGE_FIRST_TEXT + count),
        .names_section = IMAGE_STRINGS,
    };
    jl_put_bytes(out, &header, sizeof header);
    put_image_symbols(&writer, option_flags);
    put_image_eh_frame(&writer);
    put_image_dwarf(&writer);
    jl_put_padding(out, 0, 8);
    header.sections_offset = out->size;
    put_image_section_table(&writer);
    if (!out->has_failed)
        memcpy(out->bytes, &header, sizeof header);
}

#endif
