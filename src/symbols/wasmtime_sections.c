#include "symbols/wasmtime_sections.h"

#include <ctype.h>

#include "base/cursor.h"
#include "base/text.h"
#include "support/must.h"

enum {
    SYMBOL_NAME_LIMIT = 96,
    MAX_NAME_LENGTH = 16384,
    MAX_VARINT_SIZE = 5,
    ENTRIES_IN_BLOCK = 128,
    NEARBY_CODE = 1024,
    MAX_DWARF_SECTIONS = 16,
};

/* The numbers of gimli's SectionId. Those from .debug_ranges on move as the enum grows. */
enum {
    ID_ABBREV = 0,
    ID_ADDR = 1,
    ID_INFO = 7,
    ID_LINE = 8,
    ID_LINE_STR = 9,
};

void jl_wasmtime_sections_find(struct jl_wasmtime_sections *sections, struct jl_elf *elf)
{
    *sections = (struct jl_wasmtime_sections){0};
    jl_elf_named_bytes(elf, ".wasmtime.addrmap", &sections->address_map);
    jl_elf_named_bytes(elf, ".wasmtime.info", &sections->metadata);
    jl_elf_named_bytes(elf, ".name.wasm", &sections->names);
    jl_elf_named_bytes(elf, ".wasmtime.dwarf", &sections->dwarf);
}

static bool take_indexed(const char **text, const char *word, uint32_t *index)
{
    char *end;
    if (!jl_starts_with(*text, word) || !isdigit((unsigned char)(*text)[strlen(word)]))
        return false;
    *index = (uint32_t)strtoul(*text + strlen(word), &end, 10);
    *text = end + (*end == ']');
    return *end == ']';
}

bool jl_wasmtime_parse_symbol(const char *text, struct jl_wasmtime_symbol *symbol)
{
    if (!take_indexed(&text, "wasm[", &symbol->module) ||
        !take_indexed(&text, "::function[", &symbol->index))
        return false;
    symbol->name = jl_starts_with(text, "::") && text[2] ? text + 2 : NULL;
    return true;
}

/* Wasmtime puts one '?' for each run of characters that are not graphic ASCII. */
static bool is_spelled_as(const unsigned char *name, size_t length, const char *spelling)
{
    size_t written = 0;
    for (size_t i = 0; i < length && written < SYMBOL_NAME_LIMIT; i++) {
        int character = name[i] > ' ' && name[i] <= '~' ? name[i] : '?';
        if (character == spelling[written])
            written++;
        else if (character != '?' || !written || spelling[written - 1] != '?')
            return false;
    }
    return !spelling[written];
}

/* The metadata lists each name as three varints: its function's index, its offset and its length.
 */
char *jl_wasmtime_whole_name(const struct jl_wasmtime_sections *sections,
                             const struct jl_wasmtime_symbol *symbol)
{
    bool is_altered = strlen(symbol->name) >= SYMBOL_NAME_LIMIT || strchr(symbol->name, '?');
    const struct jl_piece *metadata = &sections->metadata, *names = &sections->names;
    int first_byte = (int)(symbol->index < 0x80 ? symbol->index : (symbol->index & 0x7f) | 0x80);
    for (size_t at = 0; is_altered && at < metadata->size; at++) {
        const unsigned char *found = memchr(metadata->bytes + at, first_byte, metadata->size - at);
        if (!found)
            break;
        at = (size_t)(found - metadata->bytes);
        struct jl_cursor entry = jl_cursor_over(found, metadata->size - at);
        uint64_t index, offset, length;
        if (jl_take_uleb(&entry, &index) && index == symbol->index &&
            jl_take_uleb(&entry, &offset) && jl_take_uleb(&entry, &length) &&
            offset < names->size && length <= JL_MIN(names->size - offset, MAX_NAME_LENGTH) &&
            is_spelled_as(names->bytes + offset, length, symbol->name))
            return jl_must_format("%.*s", (int)length, (const char *)names->bytes + offset);
    }
    return jl_must_strdup(symbol->name);
}

static uint32_t word_at(struct jl_cursor words, uint64_t index)
{
    uint32_t word;
    return jl_cursor_skip(&words, index * sizeof word) && jl_take_u32(&words, &word) ? word : 0;
}

/* How many rows begin with a word at or below the value. */
static uint32_t rank_among_rows(struct jl_cursor rows, uint32_t count, unsigned words_in_row,
                                uint64_t value)
{
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = low + (count - low) / 2;
        if (word_at(rows, (uint64_t)middle * words_in_row) <= value)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/*
 * The address map pairs offsets in .text with offsets in the .wasm file, sorted by the first. It is
 * two arrays in older releases, and in newer ones an index of blocks of varints.
 */
struct map_reader {
    struct jl_cursor table, block;
    uint32_t count, block_count; /* the second is 0 for arrays */
    uint64_t next;
    uint64_t text, wasm; /* of the entry in hand; the second is 0 for none */
    uint64_t last_wasm;  /* in this block, or 0 */
};

/* Starts at or a little before the entry that covers an offset. */
static struct map_reader read_map_from(struct jl_piece map, uint64_t text_offset)
{
    struct map_reader reader = {jl_cursor_over(map.bytes, map.size)};
    if (!jl_take_u32(&reader.table, &reader.count) || !reader.count)
        return reader;
    uint32_t block_count = (reader.count - 1) / ENTRIES_IN_BLOCK + 1;
    if (word_at(reader.table, 0) == block_count &&
        jl_cursor_skip(&reader.table, sizeof block_count)) {
        uint64_t rank = rank_among_rows(reader.table, block_count, 2, text_offset);
        reader.block_count = block_count;
        reader.next = (rank - (rank > 0)) * ENTRIES_IN_BLOCK;
    } else if (jl_cursor_left(&reader.table) == UINT64_C(8) * reader.count) {
        uint64_t rank = rank_among_rows(reader.table, reader.count, 1, text_offset);
        reader.next = rank - (rank > 0);
    } else {
        reader.count = 0;
    }
    return reader;
}

/* An entry is a step in .text, doubled, and odd if there is no position; then a step in the file.
 */
static bool take_block_entry(struct map_reader *reader)
{
    uint64_t block = reader->next / ENTRIES_IN_BLOCK, step;
    int64_t change = 0;
    if (reader->next % ENTRIES_IN_BLOCK == 0) {
        reader->block = reader->table;
        reader->text = word_at(reader->table, 2 * block);
        reader->last_wasm = 0;
        if (!jl_cursor_skip(&reader->block, UINT64_C(8) * reader->block_count +
                                                word_at(reader->table, 2 * block + 1)))
            return false;
    }
    if (!jl_take_uleb(&reader->block, &step))
        return false;
    reader->text += step >> 1;
    reader->wasm = 0;
    if (step & 1)
        return true;
    if (reader->last_wasm ? !jl_take_sleb(&reader->block, &change)
                          : !jl_take_uleb(&reader->block, &reader->last_wasm))
        return false;
    reader->wasm = reader->last_wasm += (uint64_t)change;
    return true;
}

static bool take_entry(struct map_reader *reader)
{
    if (reader->next >= reader->count || (reader->block_count && !take_block_entry(reader)))
        return false;
    if (!reader->block_count) {
        reader->text = word_at(reader->table, reader->next);
        reader->wasm = word_at(reader->table, reader->count + reader->next);
    }
    reader->next++;
    reader->wasm = reader->wasm < UINT32_MAX ? reader->wasm : 0;
    return true;
}

uint32_t jl_wasmtime_wasm_offset(const struct jl_wasmtime_sections *sections, uint64_t function,
                                 uint64_t instruction, bool *is_approximate)
{
    uint64_t from = JL_MAX(function, instruction - JL_MIN(instruction, NEARBY_CODE)), found = 0;
    struct map_reader reader = read_map_from(sections->address_map, from);
    while (take_entry(&reader) && reader.text <= instruction) {
        if (reader.wasm && reader.text >= function)
            found = reader.wasm;
        *is_approximate = found && !reader.wasm;
    }
    return (uint32_t)found;
}

struct jl_range jl_wasmtime_wasm_span(const struct jl_wasmtime_sections *sections,
                                      struct jl_range text)
{
    struct map_reader reader = read_map_from(sections->address_map, text.start);
    struct jl_range span = {0};
    while (take_entry(&reader) && reader.text < text.end) {
        if (reader.text < text.start || !reader.wasm)
            continue;
        span.start = span.end ? JL_MIN(span.start, reader.wasm) : reader.wasm;
        span.end = JL_MAX(span.end, reader.wasm + 1);
    }
    return span;
}

struct listed_section {
    uint8_t id;
    uint64_t start, end;
};

/* Returns where the module's sections end, if they fill the bytes from an offset on; or else 0. */
static uint64_t end_of_tiling(const struct listed_section *listed, size_t count, uint64_t from)
{
    for (size_t placed = 0; placed < count; placed++) {
        size_t next = 0;
        while (next < count && listed[next].start != from)
            next++;
        if (next == count)
            return 0;
        from = listed[next].end;
    }
    return from;
}

static enum jl_wasm_debug_section section_of_id(int id, int strings_id)
{
    const int ids[JL_WASM_DEBUG_COUNT] = {
        [JL_WASM_DEBUG_ABBREV] = ID_ABBREV,
        [JL_WASM_DEBUG_ADDR] = ID_ADDR,
        [JL_WASM_DEBUG_INFO] = ID_INFO,
        [JL_WASM_DEBUG_LINE] = ID_LINE,
        [JL_WASM_DEBUG_LINE_STR] = ID_LINE_STR,
        [JL_WASM_DEBUG_RANGES] = strings_id - 2,
        [JL_WASM_DEBUG_RNGLISTS] = strings_id - 1,
        [JL_WASM_DEBUG_STR] = strings_id,
        [JL_WASM_DEBUG_STR_OFFSETS] = strings_id + 1,
    };
    enum jl_wasm_debug_section section = 0;
    while (section < JL_WASM_DEBUG_COUNT && ids[section] != id)
        section++;
    return section;
}

/* A count, then each section's id and range. Returns as end_of_tiling. */
static uint64_t take_section_list(struct jl_cursor list, struct jl_piece all, uint64_t from,
                                  struct jl_wasm_debug_data *data)
{
    struct listed_section listed[MAX_DWARF_SECTIONS];
    const struct listed_section *strings = NULL; /* the first after the line tables */
    uint8_t count;
    if (!jl_take_u8(&list, &count) || count < 3 || count > MAX_DWARF_SECTIONS)
        return 0;
    for (struct listed_section *at = listed; at < listed + count; at++) {
        if (!jl_take_u8(&list, &at->id) || !jl_take_uleb(&list, &at->start) ||
            !jl_take_uleb(&list, &at->end) || at->start >= at->end || at->end > all.size ||
            (at == listed ? at->id != ID_ABBREV : at->id <= at[-1].id))
            return 0;
        if (at->id > ID_LINE_STR && (!strings || at->start < strings->start))
            strings = at;
    }
    for (size_t i = 0; strings && i < count; i++) {
        enum jl_wasm_debug_section section = section_of_id(listed[i].id, strings->id);
        if (section < JL_WASM_DEBUG_COUNT)
            data->sections[section] =
                (struct jl_piece){0, listed[i].end - listed[i].start, all.bytes + listed[i].start};
    }
    return end_of_tiling(listed, count, from);
}

static bool take_varint_before(const unsigned char *bytes, size_t end, uint64_t *value)
{
    size_t start = end - 1;
    while (start && end - start < MAX_VARINT_SIZE && (bytes[start - 1] & 0x80))
        start--;
    struct jl_cursor varint = jl_cursor_over(bytes + start, end - start);
    return jl_take_uleb(&varint, value);
}

/* Each module's list follows the offset of its code section and a flag that is set. */
void jl_wasmtime_add_dwarf(const struct jl_wasmtime_sections *sections, struct jl_wasm_dwarf *dwarf)
{
    const struct jl_piece *metadata = &sections->metadata;
    uint64_t from = 0;
    for (size_t flag = 1; flag < metadata->size && from < sections->dwarf.size; flag++) {
        if (metadata->bytes[flag] != 1)
            continue;
        struct jl_wasm_debug_data data = {0};
        struct jl_cursor list = {metadata->bytes, metadata->size, flag + 1};
        uint64_t end = take_section_list(list, sections->dwarf, from, &data);
        if (end && take_varint_before(metadata->bytes, flag, &data.code_offset)) {
            jl_wasm_dwarf_add(dwarf, &data);
            from = end;
        }
    }
}
