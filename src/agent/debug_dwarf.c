/* DWARF 4 for one function. Its name here has no tier mark, so that "break NAME" finds it. */
#include "agent/debug_image.h"

#ifndef JITLENS_NO_GDB

#include "base/array.h"
#include "base/hash.h"

enum dwarf_abbreviation {
    DWARF_UNIT = 1,
    DWARF_FUNCTION,
    DWARF_ABSTRACT_FUNCTION,
    DWARF_INLINED
};

enum {
    DWARF_LINE_COPY = 1,
    DWARF_LINE_ADVANCE_ADDRESS = 2,
    DWARF_LINE_ADVANCE_LINE = 3,
    DWARF_LINE_SET_FILE = 4,
    DWARF_LINE_SET_COLUMN = 5,
    DWARF_LINE_END_SEQUENCE = 1, /* these two follow a 0 and a length */
    DWARF_LINE_SET_ADDRESS = 2
};

void jl_put_dwarf_abbreviations(struct jl_buffer *out)
{
    /* Each attribute with its form. */
#define DWARF_NAME 0x03, 0x08
#define DWARF_RANGE 0x11, 0x01, 0x12, 0x06
#define DWARF_LINE_TABLE 0x10, 0x17
#define DWARF_IS_EXTERNAL 0x3f, 0x19
#define DWARF_IS_INLINED 0x20, 0x0b
#define DWARF_ORIGIN 0x31, 0x13
#define DWARF_CALL_FILE_AND_LINE 0x58, 0x0f, 0x59, 0x0f
    /* A number, a tag, whether it has children, and the attributes. Two zeros end each. */
    static const unsigned char table[][16] = {
        {DWARF_UNIT, 0x11, 1, DWARF_NAME, DWARF_RANGE, DWARF_LINE_TABLE},
        {DWARF_FUNCTION, 0x2e, 1, DWARF_NAME, DWARF_RANGE, DWARF_IS_EXTERNAL},
        {DWARF_ABSTRACT_FUNCTION, 0x2e, 0, DWARF_NAME, DWARF_IS_INLINED},
        {DWARF_INLINED, 0x1d, 1, DWARF_ORIGIN, DWARF_RANGE, DWARF_CALL_FILE_AND_LINE},
    };
    for (size_t i = 0; i < JL_COUNT_OF(table); i++)
        jl_put_bytes(out, table[i], 3 + strlen((const char *)table[i] + 3) + 2);
    jl_put_u8(out, 0);
}

struct dwarf_unit {
    const struct jl_jit_code *code;
    struct jl_map file_numbers; /* by the hash of the name */
    struct jl_buffer files, program;
    size_t start, next_origin; /* in .debug_info */
};

static uint64_t dwarf_file_number(struct dwarf_unit *unit, const char *file)
{
    file = jl_code_file(unit->code, file);
    uint64_t hash = jl_hash_bytes(file, strlen(file));
    uint64_t number = jl_map_get(&unit->file_numbers, hash);
    if (!number) {
        number = unit->file_numbers.count + 1;
        unit->files.has_failed |= !jl_map_put(&unit->file_numbers, hash, number);
        jl_put_code_text(&unit->files, file);
        jl_put_bytes(&unit->files, "\0\0", 3); /* no directory, time or size */
    }
    return number;
}

static void put_line_operation(struct jl_buffer *out, unsigned operation, uint64_t operand)
{
    jl_put_u8(out, operation);
    jl_put_uleb(out, operand);
}

static void put_line_program(struct dwarf_unit *unit)
{
    const struct jitlens_function *function = unit->code->function;
    struct jl_buffer *out = &unit->program;
    struct jitlens_line before = {.line = 1};
    if (!function->line_count)
        return;
    jl_put_bytes(out, (const unsigned char[]){0, 9, DWARF_LINE_SET_ADDRESS}, 3);
    jl_put_u64(out, jl_code_start(unit->code));
    for (size_t i = 0; i < function->line_count; i++) {
        const struct jitlens_line *line = &function->lines[i];
        if (!jl_line_covers_code(function, i))
            continue;
        put_line_operation(out, DWARF_LINE_ADVANCE_ADDRESS, line->offset - before.offset);
        before.offset = line->offset;
        put_line_operation(out, DWARF_LINE_SET_FILE, dwarf_file_number(unit, line->file));
        put_line_operation(out, DWARF_LINE_SET_COLUMN, line->column);
        jl_put_u8(out, DWARF_LINE_ADVANCE_LINE);
        jl_put_sleb(out, (int64_t)line->line - before.line);
        jl_put_u8(out, DWARF_LINE_COPY);
        before.line = line->line;
    }
    put_line_operation(out, DWARF_LINE_ADVANCE_ADDRESS, function->size - before.offset);
    jl_put_bytes(out, (const unsigned char[]){0, 1, DWARF_LINE_END_SEQUENCE}, 3);
}

static void put_line_table(struct jl_buffer *out, const struct dwarf_unit *unit)
{
    /* Steps of one byte, statements by default, the usual opcodes, and no directories. */
    static const unsigned char settings[] = {1, 1, 1, 0, 1, 13, 0, 1, 1, 1,
                                             1, 0, 0, 0, 1, 0,  0, 1, 0};
    size_t header_size = sizeof settings + unit->files.size + 1;
    jl_put_u32(out, (uint32_t)(2 + 4 + header_size + unit->program.size));
    jl_put_u16(out, 4);
    jl_put_u32(out, (uint32_t)header_size);
    jl_put_bytes(out, settings, sizeof settings);
    jl_put_bytes(out, unit->files.bytes, unit->files.size);
    jl_put_u8(out, 0);
    jl_put_bytes(out, unit->program.bytes, unit->program.size);
    out->has_failed |= unit->files.has_failed || unit->program.has_failed;
}

static void begin_dwarf_entry(struct jl_buffer *out, enum dwarf_abbreviation abbreviation,
                              const char *name, uint64_t start, size_t size)
{
    jl_put_u8(out, abbreviation);
    jl_put_code_text(out, name);
    jl_put_u64(out, start);
    jl_put_u32(out, (uint32_t)size);
}

/* GDB finds inlined code by name only through these. There is one for each range, in order. */
static void put_dwarf_origins(struct jl_buffer *out, struct dwarf_unit *unit)
{
    unit->next_origin = out->size;
    for (size_t i = 0; i < unit->code->function->inline_count; i++) {
        jl_put_u8(out, DWARF_ABSTRACT_FUNCTION);
        jl_put_code_text(out, unit->code->function->inlines[i].name);
        jl_put_u8(out, 1);
    }
}

static uint32_t take_dwarf_origin(const struct jl_buffer *out, struct dwarf_unit *unit)
{
    size_t origin = unit->next_origin;
    if (!out->has_failed)
        unit->next_origin += strlen((const char *)out->bytes + origin) + 2;
    return (uint32_t)(origin - unit->start);
}

/* Puts the ranges from next on that begin before end, and ends the list. Returns the next one. */
static size_t put_dwarf_inlines(struct jl_buffer *out, struct dwarf_unit *unit, size_t next,
                                size_t end)
{
    const struct jitlens_function *function = unit->code->function;
    while (next < function->inline_count && function->inlines[next].offset < end) {
        const struct jitlens_inline *range = &function->inlines[next];
        jl_put_u8(out, DWARF_INLINED);
        jl_put_u32(out, take_dwarf_origin(out, unit));
        jl_put_u64(out, jl_code_start(unit->code) + range->offset);
        jl_put_u32(out, range->size);
        jl_put_uleb(out, dwarf_file_number(unit, range->call_file));
        jl_put_uleb(out, range->call_line);
        next = put_dwarf_inlines(out, unit, next + 1, (size_t)range->offset + range->size);
    }
    jl_put_u8(out, 0);
    return next;
}

void jl_put_dwarf_unit(struct jl_dwarf_sections *sections, const struct jl_jit_code *code)
{
    const struct jitlens_function *function = code->function;
    if (!function->line_count && !function->inline_count)
        return;
    struct jl_buffer *out = &sections->info;
    struct dwarf_unit unit = {.code = code, .start = out->size};
    const char *file = function->file || !function->line_count ? NULL : function->lines[0].file;
    jl_put_u32(out, 0);
    jl_put_u16(out, 4);
    jl_put_u32(out, 0); /* where the abbreviations are */
    jl_put_u8(out, sizeof(uint64_t));
    begin_dwarf_entry(out, DWARF_UNIT, jl_code_file(code, file), jl_code_start(code),
                      function->size);
    jl_put_u32(out, (uint32_t)sections->line.size);
    put_dwarf_origins(out, &unit);
    begin_dwarf_entry(out, DWARF_FUNCTION, function->name, jl_code_start(code), function->size);
    put_dwarf_inlines(out, &unit, 0, function->size);
    jl_put_u8(out, 0);
    jl_patch_u32(out, unit.start, (uint32_t)(out->size - unit.start - 4));

    put_line_program(&unit);
    put_line_table(&sections->line, &unit);
    jl_map_deinit(&unit.file_numbers);
    jl_buffer_deinit(&unit.files);
    jl_buffer_deinit(&unit.program);
}

#endif
