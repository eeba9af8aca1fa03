#include "runtimes/python/lines.h"

#include "base/rank.h"

enum {
    UNIT = 2, /* bytes in an instruction */
    NO_LINE_STEP = -128,
    ONE_LINE_FORM = 10,
    NO_COLUMNS_FORM = 13,
    LONG_FORM,
    NO_LOCATION_FORM
};

static void add_range(struct jl_python_lines *lines, uint32_t size, int64_t line)
{
    struct jl_python_line_range *last =
        lines->ranges.count ? &lines->ranges.items[lines->ranges.count - 1] : NULL;
    struct jl_python_line_range range = {last ? last->end : 0,
                                         line > 0 && line <= INT32_MAX ? (uint32_t)line : 0};
    range.end += JL_MIN(size, UINT32_MAX - range.end);
    if (last && last->line == range.line)
        *last = range;
    else if (size)
        JL_PUSH(&lines->ranges, range);
}

/* In 3.9 a pair's line step comes after its bytes, and nothing says where the last line ends. */
static bool decode_pairs(unsigned minor, struct jl_cursor *table, int64_t line,
                         struct jl_python_lines *lines)
{
    struct {
        uint8_t size;
        int8_t step;
    } pair;
    while (jl_take_bytes(table, &pair, sizeof pair)) {
        bool has_line = minor == 9 || pair.step != NO_LINE_STEP;
        int64_t next = has_line ? line + pair.step : line;
        add_range(lines, pair.size, !has_line ? 0 : minor == 9 ? line : next);
        line = next;
    }
    if (minor == 9)
        add_range(lines, UINT32_MAX, line);
    return !jl_cursor_left(table);
}

static int64_t take_signed_varint(struct jl_cursor *table)
{
    uint32_t value = 0;
    uint8_t byte = 0x40;
    for (unsigned shift = 0; shift < 32 && (byte & 0x40) && jl_take_u8(table, &byte); shift += 6)
        value |= (uint32_t)(byte & 0x3f) << shift;
    return value & 1 ? -(int64_t)(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set, so its columns need no decoding. */
static bool decode_locations(struct jl_cursor *table, int64_t line, struct jl_python_lines *lines)
{
    for (uint8_t first; jl_take_u8(table, &first);) {
        unsigned form = first >> 3 & 0xf;
        if (!(first & 0x80))
            return false;
        if (form == NO_COLUMNS_FORM || form == LONG_FORM)
            line += take_signed_varint(table);
        else if (form >= ONE_LINE_FORM && form < NO_COLUMNS_FORM)
            line += form - ONE_LINE_FORM;
        add_range(lines, ((first & 7U) + 1) * UNIT, form == NO_LOCATION_FORM ? 0 : line);
        while (jl_cursor_left(table) && !(*jl_cursor_here(table) & 0x80))
            jl_cursor_skip(table, 1);
    }
    return true;
}

bool jl_python_decode_lines(unsigned minor, struct jl_cursor table, uint32_t first_line,
                            struct jl_python_lines *lines)
{
    return minor < 11 ? decode_pairs(minor, &table, first_line, lines)
                      : decode_locations(&table, first_line, lines);
}

bool jl_python_line_at(const struct jl_python_lines *lines, uint64_t offset, uint32_t *line)
{
    size_t ended = JL_RANK(lines->ranges.items, lines->ranges.count, end, offset);
    if (ended == lines->ranges.count)
        return false;
    *line = lines->ranges.items[ended].line;
    return true;
}
