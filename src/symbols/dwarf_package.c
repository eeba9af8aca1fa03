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

struct empty_file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[PART_COUNT + 2]; /* after the null section and the names */
    char names[256];
};

/* Each section gets one byte of the file for now, since libelf gives no data for an empty one. */
static struct jl_elf *create_empty_file(const struct jl_elf *package,
                                        const struct jl_piece pieces[PART_COUNT])
{
    struct empty_file *file = jl_must_alloc(1, sizeof *file);
    file->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_machine = package->header.e_machine,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct empty_file, sections),
        .e_ehsize = sizeof file->header,
        .e_shentsize = sizeof *file->sections,
        .e_shnum = JL_COUNT_OF(file->sections),
        .e_shstrndx = 1};
    file->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                     .sh_offset = offsetof(struct empty_file, names),
                                     .sh_size = sizeof file->names};
    for (size_t i = 0, used = 1; i < PART_COUNT; used += strlen(parts[i++].name) + 1) {
        memcpy(file->names + used, parts[i].name, strlen(parts[i].name));
        file->sections[2 + i] = (Elf64_Shdr){
            (Elf64_Word)used, pieces[i].size ? SHT_PROGBITS : SHT_NOBITS, .sh_size = 1};
    }
    struct jl_error ignored;
    return jl_elf_adopt((struct jl_file_bytes){(unsigned char *)file, sizeof *file}, package->path,
                        &ignored);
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
    struct jl_elf *unit = create_empty_file(package, pieces);
    if (unit && skeleton->base_address && pieces[ADDRESSES].size) {
        /* The unit cannot refer to more addresses than it has bytes. */
        size_t size = JL_MIN(pieces[ADDRESSES].size, pieces[INFO].size * skeleton->address_size);
        unsigned char *rebased = jl_must_copy(pieces[ADDRESSES].bytes, size);
        rebase_addresses(rebased, size, skeleton);
        JL_PUSH(&unit->inflated, rebased);
        pieces[ADDRESSES] = (struct jl_piece){.size = size, .bytes = rebased};
    }
    for (size_t i = 0; unit && i < PART_COUNT; i++) {
        Elf_Data *data = pieces[i].size ? elf_getdata(elf_getscn(unit->handle, 2 + i), NULL) : NULL;
        if (data) {
            data->d_buf = (void *)pieces[i].bytes;
            data->d_size = pieces[i].size;
        }
    }
    return unit;
}
