#include "capture/perf_data/header.h"

#include "base/text.h"
#include "support/must.h"

#define KERNEL_NAME "[kernel.kallsyms]"

enum {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOST = 3,
    FEATURE_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENTS = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK = 29,
    FEATURE_SIMPLEPERF_FIRST = 128,
    FEATURE_COUNT = 256,

    SECTION_SIZE = 16,
    UPDATE_OF_NAME = 2,
    BUILD_ID_HAS_SIZE = 1 << 15,

    FLAG_INHERIT = 1,
    FLAG_FREQUENCY = 10,
    FLAG_SAMPLE_ID_ALL = 18,
    FLAG_USE_CLOCK_ID = 25,
};

/* Flags are C bit-fields, which a big-endian compiler lays out from the top bit down. */
static bool has_flag(uint64_t flags, unsigned number, bool swap)
{
    bool is_big_endian = swap == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    return flags >> (is_big_endian ? 63 - number : number) & 1;
}

static uint64_t u64_at(struct jl_cursor cursor, size_t offset)
{
    uint64_t value;
    return jl_cursor_seek(&cursor, offset) && jl_take_u64(&cursor, &value) ? value : 0;
}

static uint32_t u32_at(struct jl_cursor cursor, size_t offset)
{
    uint32_t value;
    return jl_cursor_seek(&cursor, offset) && jl_take_u32(&cursor, &value) ? value : 0;
}

#define ATTR_OFFSET(field) offsetof(struct perf_event_attr, field)

/* Fields that an older, shorter attr lacks are 0. */
static struct perf_event_attr read_attr(struct jl_cursor bytes)
{
    uint64_t flags = u64_at(bytes, ATTR_OFFSET(read_format) + sizeof(uint64_t));
    return (struct perf_event_attr){
        .type = u32_at(bytes, ATTR_OFFSET(type)),
        .config = u64_at(bytes, ATTR_OFFSET(config)),
        .sample_period = u64_at(bytes, ATTR_OFFSET(sample_period)),
        .sample_type = u64_at(bytes, ATTR_OFFSET(sample_type)),
        .read_format = u64_at(bytes, ATTR_OFFSET(read_format)),
        .inherit = has_flag(flags, FLAG_INHERIT, bytes.swap),
        .freq = has_flag(flags, FLAG_FREQUENCY, bytes.swap),
        .sample_id_all = has_flag(flags, FLAG_SAMPLE_ID_ALL, bytes.swap),
        .use_clockid = has_flag(flags, FLAG_USE_CLOCK_ID, bytes.swap),
        .branch_sample_type = u64_at(bytes, ATTR_OFFSET(branch_sample_type)),
        .sample_regs_user = u64_at(bytes, ATTR_OFFSET(sample_regs_user)),
        .clockid = (int32_t)u32_at(bytes, ATTR_OFFSET(clockid)),
    };
}

static bool add_attr(struct jl_perf_header *header, struct jl_cursor bytes, struct jl_cursor ids)
{
    if (bytes.size < PERF_ATTR_SIZE_VER0 || header->attrs.count == JL_PERF_MAX_ATTRS)
        return false;
    JL_PUSH(&header->attrs, (struct jl_perf_attr){.attr = read_attr(bytes)});
    for (uint64_t id; jl_take_u64(&ids, &id);)
        JL_MUST(jl_map_put(&header->attr_by_id, id, header->attrs.count));
    return true;
}

struct jl_perf_attr *jl_perf_header_attr(const struct jl_perf_header *header, uint64_t id)
{
    uint64_t number = jl_map_get(&header->attr_by_id, id);
    return number ? &header->attrs.items[number - 1] : NULL;
}

static const char *keep_text(struct jl_perf_header *header, const struct jl_cursor *rest)
{
    const char *text = (const char *)jl_cursor_here(rest);
    text = jl_arena_string(&header->texts, text, strnlen(text, jl_cursor_left(rest)));
    JL_MUST(text);
    return text;
}

static bool take_text(struct jl_perf_header *header, struct jl_cursor *cursor, const char **text)
{
    uint32_t size;
    struct jl_cursor bytes;
    if (!jl_take_u32(cursor, &size) || !jl_take_part(cursor, size, &bytes))
        return false;
    *text = keep_text(header, &bytes);
    return true;
}

static struct jl_perf_binary *find_binary(const struct jl_perf_header *header, const char *path)
{
    struct jl_index_search search = jl_index_search_for(jl_hash_bytes(path, strlen(path)));
    for (uint32_t row; (row = jl_index_next(&header->binary_by_path, &search));)
        if (!strcmp(header->binaries.items[row - 1].path, path))
            return &header->binaries.items[row - 1];
    return NULL;
}

static void add_binary(struct jl_perf_header *header, struct jl_perf_binary binary)
{
    struct jl_perf_binary *earlier = find_binary(header, binary.path);
    if (!earlier) {
        JL_PUSH(&header->binaries, binary);
        JL_MUST(jl_index_add(&header->binary_by_path,
                             jl_hash_bytes(binary.path, strlen(binary.path)),
                             (uint32_t)header->binaries.count));
    } else if (memcmp(earlier->build_id.bytes, binary.build_id.bytes,
                      sizeof binary.build_id.bytes) != 0) {
        /* Nothing tells which build a mapping had, so no file may pass for it. */
        memset(earlier->build_id.bytes, 0xff, sizeof earlier->build_id.bytes);
    }
}

/* An id that states no size is 20 bytes, of which the last may be padding. */
static bool read_build_id(struct jl_perf_header *header, uint16_t misc, struct jl_cursor body)
{
    struct jl_perf_binary binary;
    struct jl_build_id *id = &binary.build_id;
    if (!jl_cursor_skip(&body, sizeof(int32_t)) ||
        !jl_take_bytes(&body, id->bytes, sizeof id->bytes) || !jl_take_u8(&body, &id->size) ||
        !jl_cursor_skip(&body, 3))
        return false;
    if (!(misc & BUILD_ID_HAS_SIZE) || id->size > sizeof id->bytes)
        id->size = sizeof id->bytes;
    memset(id->bytes + id->size, 0, sizeof id->bytes - id->size);
    binary.path = keep_text(header, &body);
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL && strstr(binary.path, "vmlinux"))
        binary.path = KERNEL_NAME;
    if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER)
        add_binary(header, binary);
    return true;
}

void jl_perf_header_add_build_id(const struct jl_perf_header *header,
                                 struct jl_mapping_event *mapping)
{
    const struct jl_perf_binary *binary = find_binary(
        header, jl_starts_with(mapping->path, KERNEL_NAME) ? KERNEL_NAME : mapping->path);
    if (binary && !mapping->build_id.size)
        mapping->build_id = binary->build_id;
}

static bool read_build_ids(struct jl_perf_header *header, struct jl_cursor entries)
{
    struct perf_event_header entry;
    struct jl_cursor body;
    while (jl_take_perf_header(&entries, &entry))
        if (!jl_take_part(&entries, entry.size - sizeof entry, &body) ||
            !read_build_id(header, entry.misc, body))
            return false;
    return true;
}

/* Keeps what follows "--", which is the profiled command, or else all of perf's own. */
static bool read_command(struct jl_perf_header *header, struct jl_cursor words)
{
    uint32_t count;
    if (!jl_take_u32(&words, &count))
        return false;
    JL_ARRAY(char) line = {0};
    bool has_passed_options = false;
    const char *word;
    for (; count && take_text(header, &words, &word); count--) {
        if (!has_passed_options && !strcmp(word, "--")) {
            has_passed_options = true;
            line.count = 0;
            continue;
        }
        if (line.count)
            JL_PUSH(&line, ' ');
        while (*word)
            JL_PUSH(&line, *word++);
    }
    if (line.count)
        header->command = keep_text(header, &(struct jl_cursor){(void *)line.items, line.count});
    JL_ARRAY_FREE(&line);
    return !count;
}

static bool read_event_names(struct jl_perf_header *header, struct jl_cursor events)
{
    uint32_t count, attr_size, id_count;
    if (!jl_take_u32(&events, &count) || !jl_take_u32(&events, &attr_size))
        return false;
    for (size_t i = 0; i < count && i < header->attrs.count; i++)
        if (!jl_cursor_skip(&events, attr_size) || !jl_take_u32(&events, &id_count) ||
            !take_text(header, &events, &header->attrs.items[i].name) ||
            !jl_cursor_skip(&events, id_count * sizeof(uint64_t)))
            return false;
    return true;
}

static bool read_feature(struct jl_perf_header *header, uint64_t number, struct jl_cursor data)
{
    switch (number) {
    case FEATURE_BUILD_ID:
        return read_build_ids(header, data);
    case FEATURE_RELEASE:
        return take_text(header, &data, &header->kernel_release);
    case FEATURE_ARCH:
        return take_text(header, &data, &header->arch);
    case FEATURE_COMMAND:
        return read_command(header, data);
    case FEATURE_EVENTS:
        return read_event_names(header, data);
    case FEATURE_DIRECTORY:
        header->has_data_files = true;
        return true;
    case FEATURE_CLOCK: /* a version and a clock, then the time by the wall and by that clock */
        header->unix_time_offset = u64_at(data, 8) - u64_at(data, 16);
        return true;
    default:
        header->is_from_simpleperf |= number >= FEATURE_SIMPLEPERF_FIRST;
        return true;
    }
}

static void read_time_conversion(struct jl_perf_header *header, struct jl_cursor body)
{
    struct jl_tsc_conversion tsc = {0};
    uint8_t has_zero = true, is_short = false;
    if (!jl_take_u64(&body, &tsc.shift) || !jl_take_u64(&body, &tsc.mult) ||
        !jl_take_u64(&body, &tsc.zero) || tsc.shift >= 64)
        return;
    (void)(jl_take_u64(&body, &tsc.cycles) && jl_take_u64(&body, &tsc.mask) &&
           jl_take_u8(&body, &has_zero) && jl_take_u8(&body, &is_short));
    if (!is_short)
        tsc.cycles = tsc.mask = 0;
    if (has_zero)
        header->tsc = tsc;
}

bool jl_perf_header_read_record(struct jl_perf_header *header, struct jl_perf_raw_record record)
{
    struct jl_cursor body = record.bytes, attr;
    uint64_t number, id;
    switch (record.header.type) {
    case JL_PERF_RECORD_ATTR:
        return jl_take_part(&body, u32_at(body, body.position + ATTR_OFFSET(size)), &attr) &&
               add_attr(header, attr, body);
    case JL_PERF_RECORD_BUILD_ID:
        return read_build_id(header, record.header.misc, body);
    case JL_PERF_RECORD_EVENT_UPDATE:
        if (jl_take_u64(&body, &number) && number == UPDATE_OF_NAME && jl_take_u64(&body, &id) &&
            jl_perf_header_attr(header, id))
            jl_perf_header_attr(header, id)->name = keep_text(header, &body);
        return true;
    case JL_PERF_RECORD_TIME_CONV:
        read_time_conversion(header, body);
        return true;
    case JL_PERF_RECORD_FEATURE:
        return jl_take_u64(&body, &number) && jl_take_part(&body, jl_cursor_left(&body), &attr) &&
               (!attr.size || read_feature(header, number, attr));
    default:
        return true;
    }
}

static bool take_section(struct jl_cursor *table, struct jl_cursor file, struct jl_cursor *section)
{
    uint64_t offset, size;
    return jl_take_u64(table, &offset) && jl_take_u64(table, &size) &&
           jl_cursor_seek(&file, offset) && jl_take_part(&file, size, section);
}

static bool read_attrs(struct jl_perf_header *header, struct jl_cursor file, struct jl_cursor attrs,
                       uint64_t entry_size)
{
    struct jl_cursor attr, ids;
    size_t id_bytes = 0;
    while (jl_cursor_left(&attrs))
        if (!jl_take_part(&attrs, entry_size - SECTION_SIZE, &attr) ||
            !take_section(&attrs, file, &ids) || (id_bytes += ids.size) > file.size ||
            !add_attr(header, attr, ids))
            return false;
    return header->attrs.count;
}

/* The bitmap is made of the recorder's longs. Every perf states its host, which tells their size.
 */
static void read_features(struct jl_perf_header *header, struct jl_cursor file,
                          struct jl_cursor bitmap, struct jl_cursor table,
                          struct jl_perf_fault *fault)
{
    bool has_short_longs = file.swap && u32_at(bitmap, 0) >> FEATURE_HOST & 1;
    for (unsigned number = 0; number < FEATURE_COUNT; number++) {
        uint64_t bit = has_short_longs ? u32_at(bitmap, number / 32 * 4) >> number % 32
                                       : u64_at(bitmap, number / 64 * 8) >> number % 64;
        size_t offset = table.position;
        struct jl_cursor data;
        if (bit & 1 && !(take_section(&table, file, &data) && read_feature(header, number, data)) &&
            !fault->cause)
            *fault = (struct jl_perf_fault){
                "the description after the samples is cut short or damaged", offset};
    }
}

bool jl_perf_header_read_file(struct jl_perf_header *header, struct jl_cursor file,
                              struct jl_cursor *records, struct jl_perf_fault *fault)
{
    struct jl_cursor fields = file, attrs, bitmap, rest = file;
    uint64_t entry_size, offset, size;
    if (!jl_cursor_seek(&fields, JL_PERF_PIPE_HEADER_SIZE) || !jl_take_u64(&fields, &entry_size) ||
        !take_section(&fields, file, &attrs) || !jl_take_u64(&fields, &offset) ||
        !jl_take_u64(&fields, &size) || !jl_cursor_skip(&fields, SECTION_SIZE) ||
        !jl_take_part(&fields, FEATURE_COUNT / 8, &bitmap) ||
        !read_attrs(header, file, attrs, entry_size) || !jl_cursor_seek(&rest, offset))
        return false;
    if (size && jl_take_part(&rest, size, records)) {
        read_features(header, file, bitmap, rest, fault);
        return true;
    }
    *fault = (struct jl_perf_fault){size ? "it is cut short" : "perf did not finish writing it",
                                    file.size};
    return jl_take_part(&rest, jl_cursor_left(&rest), records);
}

void jl_perf_header_deinit(struct jl_perf_header *header)
{
    JL_ARRAY_FREE(&header->attrs);
    JL_ARRAY_FREE(&header->binaries);
    JL_ARRAY_FREE(&header->events);
    jl_map_deinit(&header->attr_by_id);
    jl_index_deinit(&header->binary_by_path);
    jl_arena_deinit(&header->texts);
}
