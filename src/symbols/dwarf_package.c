#include "symbols/dwarf_package.h"

#include "base/cursor.h"
#include "support/must.h"

enum part {
    INFO,
    ABBREVIATIONS,
    STRING_OFFSETS,
    RANGE_LISTS,
    STRINGS,
    RANGES,
    ADDRESSES,
    PART_COUNT
};

static const struct {
    const char *name;
    uint32_t column; /* its DW_SECT number, or 0 if the index does not divide it */
} parts[PART_COUNT] = {
    {".debug_info.dwo", 1},     {".debug_abbrev.dwo", 3}, {".debug_str_offsets.dwo", 6},
    {".debug_rnglists.dwo", 8}, {".debug_str.dwo"},       {".debug_ranges.dwo"},
    {".debug_addr.dwo"},
};

enum {
    MAX_COLUMNS = 16,
    MAX_ADDRESS_BYTES = 8 << 20, /* of one unit */
};

/* .debug_cu_index: a hash table from a unit's id to its row of offsets and sizes. */
struct unit_index {
    uint32_t version, column_count, unit_count, slot_count;
    struct jl_cursor ids, rows, columns, offsets, sizes;
};

static bool read_index(struct jl_elf *package, struct unit_index *index)
{
    struct jl_piece bytes;
    if (!jl_elf_named_bytes(package, ".debug_cu_index", &bytes))
        return false;
    struct jl_cursor cursor = jl_cursor_over(bytes.bytes, bytes.size);
    if (!jl_take_u32(&cursor, &index->version) || !jl_take_u32(&cursor, &index->column_count) ||
        !jl_take_u32(&cursor, &index->unit_count) || !jl_take_u32(&cursor, &index->slot_count) ||
        index->column_count > MAX_COLUMNS)
        return false;
    uint64_t row_size = UINT64_C(4) * index->column_count;
    return jl_take_part(&cursor, UINT64_C(8) * index->slot_count, &index->ids) &&
           jl_take_part(&cursor, UINT64_C(4) * index->slot_count, &index->rows) &&
           jl_take_part(&cursor, row_size, &index->columns) &&
           jl_take_part(&cursor, row_size * index->unit_count, &index->offsets) &&
           jl_take_part(&cursor, row_size * index->unit_count, &index->sizes);
}

static uint32_t cell(struct jl_cursor table, uint64_t number)
{
    uint32_t value;
    return jl_cursor_seek(&table, 4 * number) && jl_take_u32(&table, &value) ? value : 0;
}

/* Rows count from 1. */
static uint32_t row_of(struct unit_index *index, uint64_t id)
{
    uint64_t mask = index->slot_count - 1, slot = id & mask, found;
    for (uint32_t i = 0; i < index->slot_count && cell(index->rows, slot); i++) {
        if (jl_cursor_seek(&index->ids, 8 * slot) && jl_take_u64(&index->ids, &found) &&
            found == id)
            return cell(index->rows, slot);
        slot = (slot + ((id >> 32 & mask) | 1)) & mask;
    }
    return 0;
}

static struct jl_piece slice(struct jl_elf *elf, const char *name, uint64_t offset, uint64_t size)
{
    struct jl_piece all;
    if (!jl_elf_named_bytes(elf, name, &all) || offset >= all.size)
        return (struct jl_piece){0};
    return (struct jl_piece){.size = JL_MIN(size, all.size - offset), .bytes = all.bytes + offset};
}

static struct jl_piece contribution(struct jl_elf *package, const struct unit_index *index,
                                    uint32_t row, enum part part)
{
    for (uint32_t i = 0; i < index->column_count; i++) {
        uint64_t number = (uint64_t)(row - 1) * index->column_count + i;
        if (cell(index->columns, i) == parts[part].column)
            return slice(package, parts[part].name, cell(index->offsets, number),
                         cell(index->sizes, number));
    }
    return (struct jl_piece){0};
}

/* Range lists count from the skeleton's base, which libdw takes for 0, so addresses must too. */
static void rebase_addresses(unsigned char *bytes, size_t size, const struct jl_skeleton *skeleton)
{
    for (size_t at = 0; size - at >= skeleton->address_size; at += skeleton->address_size) {
        uint64_t address = 0;
        memcpy(&address, bytes + at, skeleton->address_size);
        address -= skeleton->base_address;
        memcpy(bytes + at, &address, skeleton->address_size);
    }
}

struct jl_elf *jl_extract_split_unit(struct jl_elf *package, struct jl_elf *debug,
                                     const struct jl_skeleton *skeleton)
{
    struct unit_index index;
    uint32_t row = read_index(package, &index) ? row_of(&index, skeleton->id) : 0;
    if (!row || (skeleton->address_size != 4 && skeleton->address_size != 8))
        return NULL;
    struct jl_piece pieces[PART_COUNT] = {
        [STRINGS] = slice(package, parts[STRINGS].name, 0, UINT64_MAX),
        [RANGES] = slice(debug, ".debug_ranges", skeleton->ranges_offset, UINT64_MAX),
        [ADDRESSES] = slice(debug, ".debug_addr", skeleton->addresses_offset, MAX_ADDRESS_BYTES)};
    /* In the GNU form, which is version 2, the column of the range lists is another section's. */
    for (enum part part = INFO; part <= (index.version == 2 ? STRING_OFFSETS : RANGE_LISTS); part++)
        pieces[part] = contribution(package, &index, row, part);
    if (!pieces[STRINGS].size || pieces[STRINGS].bytes[pieces[STRINGS].size - 1])
        return NULL;
    unsigned char *rebased = NULL;
    if (skeleton->base_address && pieces[ADDRESSES].size) {
        /* The unit cannot refer to more addresses than it has bytes. */
        size_t size = JL_MIN(pieces[ADDRESSES].size, pieces[INFO].size * skeleton->address_size);
        rebased = jl_must_copy(pieces[ADDRESSES].bytes, size);
        rebase_addresses(rebased, size, skeleton);
        pieces[ADDRESSES] = (struct jl_piece){.size = size, .bytes = rebased};
    }
    const char *names[PART_COUNT];
    for (size_t i = 0; i < PART_COUNT; i++)
        names[i] = parts[i].name;
    struct jl_elf *unit = jl_elf_of_sections(package->path, PART_COUNT, names, pieces);
    if (unit)
        JL_PUSH(&unit->inflated, rebased);
    else
        free(rebased);
    return unit;
}
