#include "runtimes/dotnet/metadata.h"

#include "base/array.h"

#define METADATA_MAGIC UINT32_C(0x424a5342)
#define ONE(table) (UINT64_C(1) << (table))

/* A column that holds a row of one of several tables, above a tag that says which. */
static const struct row_reference {
    char letter;
    uint8_t tag_bits;
    uint64_t tables;
} references[] = {
    {'t', 0, ONE(0x02)},                                                 /* TypeDef */
    {'f', 0, ONE(0x04)},                                                 /* Field */
    {'m', 0, ONE(0x06)},                                                 /* MethodDef */
    {'a', 0, ONE(0x08)},                                                 /* Param */
    {'e', 0, ONE(0x14)},                                                 /* Event */
    {'p', 0, ONE(0x17)},                                                 /* Property */
    {'o', 0, ONE(0x1a)},                                                 /* ModuleRef */
    {'r', 0, ONE(0x23)},                                                 /* AssemblyRef */
    {'d', 0, ONE(0x30)},                                                 /* Document */
    {'T', 2, ONE(0x01) | ONE(0x02) | ONE(0x1b)},                         /* TypeDefOrRef */
    {'C', 2, ONE(0x04) | ONE(0x08) | ONE(0x17)},                         /* HasConstant */
    {'F', 1, ONE(0x04) | ONE(0x08)},                                     /* HasFieldMarshal */
    {'D', 2, ONE(0x02) | ONE(0x06) | ONE(0x20)},                         /* HasDeclSecurity */
    {'S', 1, ONE(0x14) | ONE(0x17)},                                     /* HasSemantics */
    {'M', 1, ONE(0x06) | ONE(0x0a)},                                     /* MethodDefOrRef */
    {'W', 1, ONE(0x04) | ONE(0x06)},                                     /* MemberForwarded */
    {'I', 2, ONE(0x23) | ONE(0x26) | ONE(0x27)},                         /* Implementation */
    {'Y', 3, ONE(0x06) | ONE(0x0a)},                                     /* CustomAttributeType */
    {'R', 2, ONE(0x00) | ONE(0x01) | ONE(0x1a) | ONE(0x23)},             /* ResolutionScope */
    {'P', 3, ONE(0x01) | ONE(0x02) | ONE(0x06) | ONE(0x1a) | ONE(0x1b)}, /* MemberRefParent */
    {'A', 5,                                                             /* HasCustomAttribute */
     ONE(0x00) | ONE(0x01) | ONE(0x02) | ONE(0x04) | ONE(0x06) | ONE(0x08) | ONE(0x09) | ONE(0x0a) |
         ONE(0x0e) | ONE(0x11) | ONE(0x14) | ONE(0x17) | ONE(0x1a) | ONE(0x1b) | ONE(0x20) |
         ONE(0x23) | ONE(0x26) | ONE(0x27) | ONE(0x28) | ONE(0x2a) | ONE(0x2b) | ONE(0x2c)},
};

/*
 * A table's place depends on the columns of all before it. A digit is a number of that many bytes,
 * s, g and b index the heaps of strings, GUIDs and blobs, and other letters are listed above.
 */
/* clang-format off */
static const char *const columns[JL_CLR_TABLE_COUNT] = {
    [0x00] = "2sggg", "Rss", "4ssTfm", "f", "2sb", "m", "422sba", "a",
    [0x08] = "22s", "tT", "Psb", "2Cb", "AYb", "Fb", "2Db", "24t",
    [0x10] = "4f", "b", "te", "e", "2sT", "tp", "p", "2sb",
    [0x18] = "2mS", "tMM", "s", "b", "2Wso", "4f", "44", "4",
    [0x20] = "422224bss", "4", "444", "22224bssb", "4r", "444r", "4sb", "44ssI",
    [0x28] = "44sI", "tt",
    [0x30] = "bgbg", "db",
};
/* clang-format on */

static size_t width_of(const struct jl_clr_metadata *metadata, char letter)
{
    static const char heaps[] = "sgb";
    if (letter == '2' || letter == '4')
        return (size_t)(letter - '0');
    if (strchr(heaps, letter))
        return metadata->heap_sizes >> (strchr(heaps, letter) - heaps) & 1 ? 4 : 2;
    const struct row_reference *reference = references;
    while (reference + 1 < references + JL_COUNT_OF(references) && reference->letter != letter)
        reference++;
    for (uint64_t rest = reference->tables; rest; rest &= rest - 1) {
        if (metadata->row_counts[__builtin_ctzll(rest)] >> (16 - reference->tag_bits))
            return 4;
    }
    return 2;
}

static size_t width_of_first(const struct jl_clr_metadata *metadata, unsigned table, size_t count)
{
    size_t width = 0;
    for (const char *letter = columns[table]; *letter && count--; letter++)
        width += width_of(metadata, *letter);
    return width;
}

static bool read_tables(struct jl_clr_metadata *metadata, struct jl_cursor stream)
{
    enum {
        HAS_EXTRA_WORD = 0x40
    };
    uint64_t present;
    if (!jl_cursor_skip(&stream, 6) || !jl_take_u8(&stream, &metadata->heap_sizes) ||
        !jl_cursor_skip(&stream, 1) || !jl_take_u64(&stream, &present) ||
        !jl_cursor_skip(&stream, 8))
        return false;
    for (uint64_t rest = present; rest; rest &= rest - 1) {
        if (!jl_take_u32(&stream, &metadata->row_counts[__builtin_ctzll(rest)]))
            return false;
    }
    if ((metadata->heap_sizes & HAS_EXTRA_WORD) && !jl_cursor_skip(&stream, 4))
        return false;
    for (uint64_t rest = present; rest && columns[__builtin_ctzll(rest)]; rest &= rest - 1) {
        unsigned table = (unsigned)__builtin_ctzll(rest);
        uint64_t size = metadata->row_counts[table] * width_of_first(metadata, table, SIZE_MAX);
        if (!jl_take_part(&stream, size, &metadata->tables[table]))
            return false;
    }
    return true;
}

static bool read_streams(struct jl_clr_metadata *metadata, struct jl_cursor root)
{
    uint32_t magic, version_size;
    uint16_t count;
    struct jl_cursor tables = {0};
    if (!jl_take_u32(&root, &magic) || magic != METADATA_MAGIC || !jl_cursor_skip(&root, 8) ||
        !jl_take_u32(&root, &version_size) || !jl_cursor_skip(&root, version_size + UINT64_C(2)) ||
        !jl_take_u16(&root, &count))
        return false;
    while (count--) {
        uint32_t offset, size;
        const char *name;
        struct jl_cursor whole = root, stream;
        if (!jl_take_u32(&root, &offset) || !jl_take_u32(&root, &size) ||
            !jl_take_string(&root, &name) || !jl_cursor_skip(&root, -root.position % 4) ||
            !jl_cursor_seek(&whole, offset) || !jl_take_part(&whole, size, &stream))
            return false;
        if (strcmp(name, "#~") == 0 || strcmp(name, "#-") == 0)
            tables = stream;
        else if (strcmp(name, "#Strings") == 0)
            metadata->strings = stream;
        else if (strcmp(name, "#Blob") == 0)
            metadata->blobs = stream;
        else if (strcmp(name, "#Pdb") == 0)
            metadata->pdb = stream;
    }
    return read_tables(metadata, tables);
}

bool jl_clr_metadata_open(struct jl_clr_metadata *metadata, const void *bytes, size_t size)
{
    *metadata = (struct jl_clr_metadata){0};
    if (read_streams(metadata, jl_cursor_over(bytes, size)))
        return true;
    *metadata = (struct jl_clr_metadata){0};
    return false;
}

uint32_t jl_clr_cell(const struct jl_clr_metadata *metadata, enum jl_clr_table table, uint32_t row,
                     unsigned column)
{
    struct jl_cursor rows = metadata->tables[table];
    uint32_t cell = 0;
    if (!row || row > metadata->row_counts[table])
        return 0;
    uint64_t start = (row - 1) * (rows.size / metadata->row_counts[table]);
    return jl_cursor_seek(&rows, start + width_of_first(metadata, table, column)) &&
                   jl_take_bytes(&rows, &cell, width_of(metadata, columns[table][column]))
               ? cell
               : 0;
}

const char *jl_clr_string(const struct jl_clr_metadata *metadata, uint32_t index)
{
    struct jl_cursor heap = metadata->strings;
    const char *text;
    return jl_cursor_seek(&heap, index) && jl_take_string(&heap, &text) ? text : "";
}

struct jl_cursor jl_clr_blob(const struct jl_clr_metadata *metadata, uint32_t index)
{
    struct jl_cursor heap = metadata->blobs, blob;
    uint32_t size;
    return jl_cursor_seek(&heap, index) && jl_clr_take_unsigned(&heap, &size) &&
                   jl_take_part(&heap, size, &blob)
               ? blob
               : (struct jl_cursor){0};
}

/* The top bits of the first byte say whether there are one, two or four. Gives the bits taken. */
static unsigned take_compressed(struct jl_cursor *cursor, uint32_t *number)
{
    uint8_t byte;
    if (!jl_take_u8(cursor, &byte))
        return 0;
    unsigned bits = byte < 0x80 ? 7 : byte < 0xc0 ? 14 : 29;
    *number = byte;
    for (unsigned taken = 8; taken < bits; taken += 8) {
        if (!jl_take_u8(cursor, &byte))
            return 0;
        *number = *number << 8 | byte;
    }
    *number &= (UINT32_C(1) << bits) - 1;
    return bits;
}

bool jl_clr_take_unsigned(struct jl_cursor *cursor, uint32_t *number)
{
    return take_compressed(cursor, number);
}

/* The sign has been rotated into the lowest bit. */
bool jl_clr_take_signed(struct jl_cursor *cursor, int32_t *number)
{
    uint32_t rotated;
    unsigned bits = take_compressed(cursor, &rotated);
    if (bits)
        *number = (int32_t)(rotated >> 1) - (int32_t)((rotated & 1) << (bits - 1));
    return bits;
}
