#include "store/read.h"

#include <stdio.h>
#include <string.h>

#include "support/must.h"

/* Far beyond any real value, and low enough that sums and differences of two cannot overflow. */
#define LATEST_TIME (UINT64_C(1) << 62)

struct profile_reader {
    struct jl_profile *profile;
    struct jl_damage *damage;
    uint32_t version;
    uint64_t text_left; /* a file cannot hold more text than its size, unless it computes it */
    uint32_t ids_as_rows[JL_TABLE_COUNT];    /* so many equal their rows, as in an unedited file */
    struct jl_map row_of_id[JL_TABLE_COUNT]; /* the others */
    JL_ARRAY(uint32_t) stack_of_id;          /* stacks are numbered densely, and there are many */
    JL_ARRAY(uint32_t) stack_depths;
    JL_ARRAY(struct jl_inline) inlines; /* find_row gives a location's first, counting from 1 */
    JL_ARRAY(uint64_t) inline_owners;
    uint64_t highest_stack_id, total_weight;
    /* Each part of a long recording has its own rows for the modules and code that it shares. */
    bool has_parts;
    struct jl_map codes_by_content, locations_by_content, markers_by_content;

    sqlite3_stmt *row;
    int column; /* the next to be taken */
    bool is_sound;
};

static uint64_t take_number(struct profile_reader *reader, uint64_t highest)
{
    int column = reader->column++, type = sqlite3_column_type(reader->row, column);
    uint64_t value = type == SQLITE_INTEGER ? sqlite3_column_int64(reader->row, column) : 0;
    if (value <= highest && (type == SQLITE_INTEGER || type == SQLITE_NULL))
        return value;
    reader->is_sound = false;
    return 0;
}

static uint32_t take_u32(struct profile_reader *reader)
{
    return (uint32_t)take_number(reader, UINT32_MAX);
}

static uint64_t take_time(struct profile_reader *reader)
{
    return take_number(reader, LATEST_TIME);
}

static uint64_t take_id(struct profile_reader *reader)
{
    return take_number(reader, INT64_MAX);
}

static const char *take_bytes(struct profile_reader *reader, size_t *size)
{
    const char *bytes = sqlite3_column_blob(reader->row, reader->column);
    *size = (size_t)sqlite3_column_bytes(reader->row, reader->column++);
    reader->text_left -= JL_MIN(reader->text_left, *size);
    return bytes;
}

static uint32_t take_string(struct profile_reader *reader)
{
    size_t size;
    const char *text = take_bytes(reader, &size);
    return jl_profile_substring(reader->profile, text, size);
}

static uint32_t find_row(const struct profile_reader *reader, enum jl_store_table table,
                         uint64_t id)
{
    return (uint32_t)(id <= reader->ids_as_rows[table] ? id
                                                       : jl_map_get(&reader->row_of_id[table], id));
}

static uint32_t row_for(struct profile_reader *reader, enum jl_store_table table, uint64_t id)
{
    uint32_t row = find_row(reader, table, id);
    if (id && !row)
        reader->is_sound = false;
    return row;
}

static uint32_t take_reference(struct profile_reader *reader, enum jl_store_table table)
{
    return row_for(reader, table, take_id(reader));
}

static uint32_t take_stack(struct profile_reader *reader)
{
    uint64_t id = take_id(reader);
    uint32_t stack = id < reader->stack_of_id.count ? reader->stack_of_id.items[id] : 0;
    if (id && !stack)
        reader->is_sound = false;
    return stack;
}

static void name_row(struct profile_reader *reader, enum jl_store_table table, uint64_t id,
                     uint32_t row)
{
    if (id == row && id == reader->ids_as_rows[table] + UINT64_C(1))
        reader->ids_as_rows[table]++;
    else if (id && row)
        JL_MUST(jl_map_put(&reader->row_of_id[table], id, row));
}

static void read_recording(struct profile_reader *reader, uint64_t id)
{
    (void)id;
    struct jl_profile_facts *facts = &reader->profile->facts;
    reader->column++; /* the writer */
    facts->command = take_string(reader);
    facts->sampler = take_string(reader);
    uint32_t arch = take_string(reader);
    facts->arch = jl_arch_from_name(jl_profile_text(reader->profile, arch));
    facts->start_unix_time = take_time(reader);
    facts->duration = take_time(reader);
    facts->interval = take_time(reader);
    facts->lost = take_time(reader);
    facts->is_finished = take_number(reader, 1);
    facts->lacks_kernel = reader->version >= 2 && take_number(reader, 1);
}

static void read_unwind_method(struct profile_reader *reader, uint64_t id)
{
    reader->column++; /* the name */
    uint64_t frames = take_number(reader, LATEST_TIME / JL_METHOD_COUNT);
    if (id < JL_METHOD_COUNT)
        reader->profile->facts.frames_by_method[id] = frames;
}

static void read_note(struct profile_reader *reader, uint64_t id)
{
    (void)id;
    uint32_t note = take_string(reader);
    JL_PUSH(&reader->profile->notes, note);
}

static void read_event(struct profile_reader *reader, uint64_t id)
{
    struct jl_profile *profile = reader->profile;
    struct jl_profile_event event = {.name = take_string(reader)};
    event.unit = take_string(reader);
    if (profile->events.count > UINT16_MAX) {
        reader->is_sound = false;
        return;
    }
    JL_PUSH(&profile->events, event);
    name_row(reader, JL_TABLE_EVENTS, id, (uint32_t)profile->events.count - 1);
}

static void read_process(struct profile_reader *reader, uint64_t id)
{
    struct jl_profile_process process = {.pid = take_u32(reader)};
    process.name = take_string(reader);
    process.start = take_time(reader);
    process.end = take_time(reader);
    name_row(reader, JL_TABLE_PROCESSES, id, jl_profile_add_process(reader->profile, process));
}

static void read_process_origin(struct profile_reader *reader, uint64_t id)
{
    uint32_t row = row_for(reader, JL_TABLE_PROCESSES, id);
    if (!row)
        return;
    reader->profile->processes.items[row].host = take_string(reader);
    reader->profile->processes.items[row].container = take_string(reader);
}

static void read_thread(struct profile_reader *reader, uint64_t id)
{
    struct jl_profile_thread thread = {.process = take_reference(reader, JL_TABLE_PROCESSES)};
    thread.tid = take_u32(reader);
    thread.name = take_string(reader);
    thread.start = take_time(reader);
    thread.end = take_time(reader);
    name_row(reader, JL_TABLE_THREADS, id, jl_profile_add_thread(reader->profile, thread));
}

static void read_file(struct profile_reader *reader, uint64_t id)
{
    name_row(reader, JL_TABLE_FILES, id, take_string(reader));
}

static void read_module(struct profile_reader *reader, uint64_t id)
{
    struct jl_module module = {.path = take_string(reader)};
    module.build_id = take_string(reader);
    uint32_t kind = take_string(reader);
    for (uint32_t known = JL_MODULE_FILE; known <= JL_MODULE_GENERATED; known++) {
        if (strcmp(jl_profile_text(reader->profile, kind), jl_module_kind_name(known)) == 0)
            module.kind = known;
    }
    size_t count = reader->profile->modules.count;
    uint32_t row = jl_profile_module(reader->profile, module);
    reader->has_parts |= row < count;
    name_row(reader, JL_TABLE_MODULES, id, row);
}

static void read_function(struct profile_reader *reader, uint64_t id)
{
    struct jl_function function = {.name = take_string(reader)};
    function.file = take_reference(reader, JL_TABLE_FILES);
    function.line = take_u32(reader);
    function.module = take_reference(reader, JL_TABLE_MODULES);
    name_row(reader, JL_TABLE_FUNCTIONS, id, jl_profile_function(reader->profile, function));
}

static uint32_t add_code(struct profile_reader *reader, struct jl_code code)
{
    if (!reader->has_parts)
        return jl_profile_add_code(reader->profile, code);
    uint64_t content[] = {code.address,  code.size,
                          code.function, code.module,
                          code.spelling, code.tier,
                          code.flags,    code.bytes ? jl_hash_bytes(code.bytes, code.size) : 0};
    uint64_t key = jl_hash_bytes(content, sizeof content);
    uint32_t row = (uint32_t)jl_map_get(&reader->codes_by_content, key);
    if (!row && (row = jl_profile_add_code(reader->profile, code)))
        JL_MUST(jl_map_put(&reader->codes_by_content, key, row));
    return row;
}

static void read_code(struct profile_reader *reader, uint64_t id)
{
    struct jl_code code = {.function = take_reference(reader, JL_TABLE_FUNCTIONS)};
    code.module = take_reference(reader, JL_TABLE_MODULES);
    code.tier = (uint8_t)take_number(reader, JL_TIER_COUNT - 1);
    code.address = take_number(reader, UINT64_MAX);
    code.size = take_u32(reader);
    code.flags = take_number(reader, 1) ? JL_CODE_UNNAMED : 0;
    code.spelling = take_string(reader);
    size_t size;
    code.bytes = (const unsigned char *)take_bytes(reader, &size);
    if (reader->is_sound && (!code.bytes || size == code.size))
        name_row(reader, JL_TABLE_CODES, id, add_code(reader, code));
    else
        reader->is_sound = false;
}

static void read_inlined_call(struct profile_reader *reader, uint64_t location_id)
{
    uint32_t level = take_u32(reader);
    struct jl_inline call = {.function = take_reference(reader, JL_TABLE_FUNCTIONS)};
    call.file = take_reference(reader, JL_TABLE_FILES);
    call.line = take_u32(reader);
    JL_PUSH(&reader->inlines, call);
    JL_PUSH(&reader->inline_owners, reader->is_sound ? location_id : 0);
    if (level == 1)
        name_row(reader, JL_TABLE_INLINED_CALLS, location_id, (uint32_t)reader->inlines.count);
}

/* NULL unless all the calls that are inlined at a location were read. */
static const struct jl_inline *inlines_of(struct profile_reader *reader, uint64_t id,
                                          uint32_t count)
{
    size_t first = find_row(reader, JL_TABLE_INLINED_CALLS, id);
    if (!first-- || count > reader->inlines.count - first)
        return NULL;
    for (size_t i = first; i < first + count; i++) {
        if (reader->inline_owners.items[i] != id)
            return NULL;
    }
    return &reader->inlines.items[first];
}

static uint32_t add_location(struct profile_reader *reader, struct jl_location location,
                             const struct jl_inline *inlines)
{
    if (!reader->has_parts)
        return jl_profile_add_location(reader->profile, location, inlines);
    uint64_t content[] = {location.code,
                          location.offset,
                          location.file,
                          location.line,
                          location.is_approximate,
                          inlines ? jl_hash_bytes(inlines, location.inline_count * sizeof *inlines)
                                  : 0};
    uint64_t key = jl_hash_bytes(content, sizeof content);
    uint32_t row = (uint32_t)jl_map_get(&reader->locations_by_content, key);
    if (!row && (row = jl_profile_add_location(reader->profile, location, inlines)))
        JL_MUST(jl_map_put(&reader->locations_by_content, key, row));
    return row;
}

static void read_location(struct profile_reader *reader, uint64_t id)
{
    struct jl_location location = {.code = take_reference(reader, JL_TABLE_CODES)};
    location.offset = take_u32(reader);
    location.file = take_reference(reader, JL_TABLE_FILES);
    location.line = take_u32(reader);
    location.inline_count = (uint32_t)take_number(reader, JL_MAX_INLINE_DEPTH);
    location.is_approximate = reader->version >= 2 && take_number(reader, 1);
    const struct jl_inline *inlines = inlines_of(reader, id, location.inline_count);
    if (location.inline_count && !inlines)
        reader->is_sound = false;
    if (reader->is_sound)
        name_row(reader, JL_TABLE_LOCATIONS, id, add_location(reader, location, inlines));
}

static uint32_t add_stack(struct profile_reader *reader, uint64_t id, uint32_t caller,
                          uint64_t location_id)
{
    uint32_t location = row_for(reader, JL_TABLE_LOCATIONS, location_id);
    uint32_t depth = reader->stack_depths.items[caller] + 1;
    /* Kernel frames and marks come on top of a walk that has reached the limit. */
    if (id < reader->stack_of_id.count || id > reader->highest_stack_id ||
        depth > 2 * JL_MAX_STACK_DEPTH)
        reader->is_sound = false;
    if (!reader->is_sound)
        return 0;
    uint32_t stack = jl_profile_stack(reader->profile, caller, location);
    if (stack == reader->stack_depths.count)
        JL_PUSH(&reader->stack_depths, depth);
    while (reader->stack_of_id.count < id)
        JL_PUSH(&reader->stack_of_id, 0);
    JL_PUSH(&reader->stack_of_id, stack);
    return stack;
}

static void read_stack_run(struct profile_reader *reader, uint64_t id)
{
    uint32_t stack = take_stack(reader);
    size_t size;
    const char *list = take_bytes(reader, &size);
    if (size < 3 || list[0] != '[' || list[size - 1] != ']')
        reader->is_sound = false;
    uint64_t location_id = 0;
    for (size_t at = 1; at < size && reader->is_sound; at++) {
        if (list[at] >= '0' && list[at] <= '9' && location_id <= UINT32_MAX) {
            location_id = location_id * 10 + (uint64_t)(list[at] - '0');
        } else if (list[at] == ',' || at == size - 1) {
            stack = add_stack(reader, id++, stack, location_id);
            location_id = 0;
        } else if (list[at] != ' ') {
            reader->is_sound = false;
        }
    }
}

static void read_sample(struct profile_reader *reader, uint64_t id)
{
    (void)id;
    struct jl_sample sample = {.time = take_time(reader)};
    sample.thread = take_reference(reader, JL_TABLE_THREADS);
    sample.stack = take_stack(reader);
    sample.event = (uint16_t)take_reference(reader, JL_TABLE_EVENTS);
    sample.count = take_u32(reader);
    sample.weight = take_number(reader, LATEST_TIME - reader->total_weight);
    sample.ending = (uint8_t)take_number(reader, JL_END_COUNT - 1);
    sample.flags = take_number(reader, 1) ? JL_SAMPLE_WAITING : 0;
    sample.flags |= take_number(reader, 1) ? JL_SAMPLE_DOUBTFUL : 0;
    if (!reader->is_sound) {
        reader->damage->dropped_samples += JL_MAX(sample.count, 1);
    } else if (sample.count) {
        reader->total_weight += sample.weight;
        jl_profile_add_sample(reader->profile, sample);
    }
}

static void read_marker(struct profile_reader *reader, uint64_t id)
{
    (void)id;
    struct jl_marker marker = {.time = take_time(reader)};
    marker.duration = take_time(reader);
    marker.thread = take_reference(reader, JL_TABLE_THREADS);
    marker.name = take_string(reader);
    marker.code = take_reference(reader, JL_TABLE_CODES);
    uint64_t key = jl_hash_pair(marker.time, marker.code);
    if (!reader->is_sound || jl_map_get(&reader->markers_by_content, key))
        return;
    if (reader->has_parts && marker.code)
        JL_MUST(jl_map_put(&reader->markers_by_content, key, true));
    jl_profile_add_marker(reader->profile, marker);
}

static void read_source_stamp(struct profile_reader *reader, uint64_t id)
{
    (void)id;
    struct jl_source_stamp stamp = {.file = take_reference(reader, JL_TABLE_FILES)};
    stamp.size = take_u32(reader);
    stamp.checksum = take_u32(reader);
    stamp.written_by = take_time(reader);
    stamp.has_checksum = !stamp.written_by;
    if (reader->is_sound)
        JL_PUSH(&reader->profile->source_stamps, stamp);
}

/*
 * Each is given the first column, and takes the others in order. A table without one is for users'
 * queries, and older files lack it.
 */
static void (*const row_readers[JL_TABLE_COUNT])(struct profile_reader *, uint64_t id) = {
    [JL_TABLE_RECORDING] = read_recording,
    [JL_TABLE_UNWIND_METHODS] = read_unwind_method,
    [JL_TABLE_NOTES] = read_note,
    [JL_TABLE_EVENTS] = read_event,
    [JL_TABLE_PROCESSES] = read_process,
    [JL_TABLE_PROCESS_ORIGINS] = read_process_origin,
    [JL_TABLE_THREADS] = read_thread,
    [JL_TABLE_FILES] = read_file,
    [JL_TABLE_MODULES] = read_module,
    [JL_TABLE_FUNCTIONS] = read_function,
    [JL_TABLE_CODES] = read_code,
    [JL_TABLE_INLINED_CALLS] = read_inlined_call,
    [JL_TABLE_LOCATIONS] = read_location,
    [JL_TABLE_STACK_RUNS] = read_stack_run,
    [JL_TABLE_SAMPLES] = read_sample,
    [JL_TABLE_MARKERS] = read_marker,
    [JL_TABLE_SOURCE_STAMPS] = read_source_stamp,
};

static void note_damage(struct profile_reader *reader, enum jl_store_table table, const char *what)
{
    struct jl_damage *damage = reader->damage;
    if (!damage->first[0])
        snprintf(damage->first, sizeof damage->first, "table %s: %s", jl_tables[table].name, what);
}

static void read_table(struct profile_reader *reader, sqlite3 *database, enum jl_store_table table)
{
    const struct jl_table_layout *layout = &jl_tables[table];
    const char *added = reader->version >= 2 && layout->added_in_2 ? layout->added_in_2 : "";
    char *sql =
        jl_must_format("SELECT %s%s FROM %s NOT INDEXED", layout->columns, added, layout->name);
    int status = sqlite3_prepare_v2(database, sql, -1, &reader->row, NULL);
    free(sql);
    if (status == SQLITE_ERROR && layout->is_optional)
        return;
    while (reader->row && reader->text_left && (status = sqlite3_step(reader->row)) == SQLITE_ROW) {
        reader->column = 0;
        reader->is_sound = true;
        row_readers[table](reader, take_id(reader));
        JL_MUST(!reader->profile->failed);
        if (!reader->is_sound)
            note_damage(reader, table, "a row has a bad value or reference");
    }
    if (!reader->text_left || status == SQLITE_INTERRUPT)
        note_damage(reader, table, "it yields more than the file can hold");
    else if (status != SQLITE_DONE)
        note_damage(reader, table, sqlite3_errmsg(database));
    sqlite3_finalize(reader->row);
}

/* Version 1 does not say whether the kernel was sampled. If it was, some of its code is there. */
static void complete_version_1(struct jl_profile *profile)
{
    const char *sampler = jl_profile_text(profile, profile->facts.sampler);
    bool lacks_kernel = strcmp(sampler, "perf") == 0 || strcmp(sampler, "perf.data") == 0;
    for (size_t i = 1; i < profile->codes.count; i++)
        lacks_kernel &= profile->codes.items[i].tier != JL_TIER_KERNEL;
    profile->facts.lacks_kernel = lacks_kernel;
    profile->facts.lacks_unsampled = true;
}

void jl_read_tables(sqlite3 *database, uint32_t version, uint64_t file_size,
                    struct jl_profile *profile, struct jl_damage *damage)
{
    struct profile_reader reader = {.profile = profile, .damage = damage, .version = version};
    reader.text_left = reader.highest_stack_id = file_size;
    JL_PUSH(&reader.stack_of_id, 0);
    JL_PUSH(&reader.stack_depths, 0);
    for (int table = 0; table < JL_TABLE_COUNT; table++) {
        if (row_readers[table])
            read_table(&reader, database, (enum jl_store_table)table);
    }
    if (version < 2)
        complete_version_1(profile);
    for (int table = 0; table < JL_TABLE_COUNT; table++)
        jl_map_deinit(&reader.row_of_id[table]);
    jl_map_deinit(&reader.codes_by_content);
    jl_map_deinit(&reader.markers_by_content);
    jl_map_deinit(&reader.locations_by_content);
    free(reader.stack_of_id.items);
    free(reader.stack_depths.items);
    free(reader.inlines.items);
    free(reader.inline_owners.items);
}
