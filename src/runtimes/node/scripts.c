#include "runtimes/node/scripts.h"

#include <string.h>

#include "base/rank.h"

enum {
    SOURCE = 8,
    NAME = 16,
    LINE_OFFSET = 24,
    COLUMN_OFFSET = 32,
    ID = 64,

    MAX_NAME_LENGTH = 1024,
    MAX_MAP_URL_LENGTH = 64 << 20,
    MAX_SOURCE_LENGTH = 256 << 20,
    UNITS_IN_KEY = 128,
    UNITS_AT_ONCE = 1 << 16,
    MAX_TEXTS = 1 << 16,
};

uint32_t jl_v8_script_id(struct jl_v8_heap *heap, uint64_t object)
{
    return (uint32_t)jl_v8_integer(jl_v8_field(heap, object, ID));
}

static uint64_t hash_of_start(struct jl_v8_heap *heap, uint64_t string)
{
    uint16_t units[UNITS_IN_KEY];
    uint32_t length = jl_v8_string_length(heap, string), count = JL_MIN(length, UNITS_IN_KEY);
    return jl_v8_string_units(heap, string, 0, count, units)
               ? jl_hash_pair(length, jl_hash_bytes(units, count * sizeof *units))
               : 0;
}

/*
 * 0 if the text cannot be read. A new worker can get an ended one's pages, so a short text is
 * hashed in each look. A long one is hashed once at each place that it moves to.
 */
static uint64_t hash_of_text(struct jl_v8_scripts *scripts, struct jl_v8_heap *heap,
                             uint64_t source, uint64_t start_key)
{
    uint32_t length = jl_v8_string_length(heap, source);
    uint64_t look = length <= UNITS_AT_ONCE ? heap->host->look_time : 0;
    uint64_t place = jl_hash_pair(jl_hash_pair(start_key, source), look);
    uint64_t hash = jl_map_get(&scripts->texts, place);
    if (hash)
        return hash;
    if (length <= UNITS_IN_KEY || length > MAX_SOURCE_LENGTH)
        return 1;
    uint16_t *units = jl_must_alloc(JL_MIN(length, UNITS_AT_ONCE), sizeof *units);
    hash = 1;
    for (uint32_t from = 0; hash && from < length; from += UNITS_AT_ONCE) {
        uint32_t count = JL_MIN(length - from, UNITS_AT_ONCE);
        hash = jl_v8_string_units(heap, source, from, count, units)
                   ? jl_hash_pair(hash, jl_hash_bytes(units, count * sizeof *units)) | 1
                   : 0;
    }
    free(units);
    if (scripts->texts.count > MAX_TEXTS)
        jl_map_deinit(&scripts->texts);
    if (hash)
        JL_MUST(jl_map_put(&scripts->texts, place, hash));
    return hash;
}

/* How many units at the start surely end no line. It goes by blocks, which compile to vectors. */
static uint32_t count_plain_units(const uint16_t *units, uint32_t count)
{
    enum {
        BLOCK = 8
    };
    uint32_t at = 0;
    for (; at + BLOCK <= count; at += BLOCK) {
        uint16_t may_end = 0;
        for (size_t i = 0; i < BLOCK; i++)
            may_end |= (uint16_t)(units[at + i] - '\r' - 1) >= 0x2028 - '\r' - 1;
        if (may_end)
            break;
    }
    while (at < count && units[at] > '\r' && units[at] < 0x2028)
        at++;
    return at;
}

static bool find_lines(struct jl_v8_script *script, struct jl_v8_heap *heap, uint64_t source)
{
    uint16_t *units = jl_must_alloc(JL_MIN(script->length, UNITS_AT_ONCE) + 1, sizeof *units);
    bool is_read = true, is_after_return = false;
    JL_PUSH(&script->line_starts, 0);
    for (uint32_t from = 0; is_read && from < script->length; from += UNITS_AT_ONCE) {
        uint32_t count = JL_MIN(script->length - from, UNITS_AT_ONCE);
        is_read = jl_v8_string_units(heap, source, from, count, units);
        for (uint32_t i = 0; is_read && i < count; i++) {
            if (!is_after_return)
                i += count_plain_units(units + i, count - 1 - i);
            uint16_t unit = units[i];
            if (unit == '\n' && is_after_return)
                script->line_starts.items[script->line_starts.count - 1]++;
            else if (unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029)
                JL_PUSH(&script->line_starts, from + i + 1);
            is_after_return = unit == '\r';
        }
    }
    free(units);
    return is_read;
}

/* The collector may move the text while it is read, and then the script points elsewhere. */
static bool still_has_source(const struct jl_v8_heap *heap, uint64_t object, uint64_t source)
{
    uint64_t now;
    return heap->host->read(heap->host->context, object - JL_V8_OBJECT_TAG + SOURCE, &now,
                            sizeof now) &&
           now == source;
}

static void destroy(struct jl_v8_script *script)
{
    JL_ARRAY_FREE(&script->line_starts);
    free(script->name);
    free(script->map_url);
    free(script);
}

static struct jl_v8_script *read_script(struct jl_v8_heap *heap, uint64_t object)
{
    uint64_t source = jl_v8_field(heap, object, SOURCE), url = heap->layout.script.url;
    struct jl_v8_script *script = jl_must_alloc(1, sizeof *script);
    script->length = jl_v8_string_length(heap, source);
    script->line_offset = jl_v8_integer(jl_v8_field(heap, object, LINE_OFFSET));
    script->column_offset = jl_v8_integer(jl_v8_field(heap, object, COLUMN_OFFSET));
    script->name = jl_v8_text(heap, jl_v8_field(heap, object, NAME), MAX_NAME_LENGTH);
    script->is_made = !script->name;
    if (script->is_made)
        script->name = jl_v8_text(heap, jl_v8_field(heap, object, url), MAX_NAME_LENGTH);
    script->map_url = jl_v8_text(heap, jl_v8_field(heap, object, url + 8), MAX_MAP_URL_LENGTH);
    if (script->map_url)
        script->map_url_hash = jl_hash_bytes(script->map_url, strlen(script->map_url));
    bool has_text = script->length && script->length <= MAX_SOURCE_LENGTH;
    if ((has_text ? find_lines(script, heap, source) : jl_v8_type(heap, source) >= 0) &&
        still_has_source(heap, object, source))
        return script;
    destroy(script);
    return NULL;
}

struct jl_v8_script *jl_v8_script_at(struct jl_v8_scripts *scripts, struct jl_v8_heap *heap,
                                     uint64_t object)
{
    /* Each worker numbers its scripts afresh, and their texts may differ only far in. */
    uint64_t source = jl_v8_field(heap, object, SOURCE);
    uint64_t key = jl_hash_pair(jl_hash_pair(jl_v8_script_id(heap, object),
                                             hash_of_start(heap, jl_v8_field(heap, object, NAME))),
                                hash_of_start(heap, source));
    uint64_t text = hash_of_text(scripts, heap, source, key);
    if (!text)
        return NULL;
    key = jl_hash_pair(key, text);
    struct jl_v8_script *script = jl_map_get_pointer(&scripts->by_key, key);
    if (!script) {
        script = read_script(heap, object);
        if (!script)
            return NULL;
        script->key = key;
        script->first_seen = heap->host->look_time;
        JL_MUST(jl_map_put(&scripts->by_key, key, (uintptr_t)script));
    }
    script->object = object;
    return script;
}

uint32_t jl_v8_script_line(const struct jl_v8_script *script, uint32_t offset, uint32_t *column)
{
    const uint32_t *starts = script->line_starts.items;
    *column = 0;
    if (!script->line_starts.count || offset > script->length)
        return 0;
    size_t line =
        jl_rank(starts, sizeof *starts, sizeof *starts, script->line_starts.count, offset);
    int64_t shifted = (int64_t)offset - starts[line - 1] + (line == 1 ? script->column_offset : 0);
    *column = (uint32_t)JL_MAX(shifted, 0);
    return (uint32_t)JL_MAX((int64_t)line + script->line_offset, 0);
}

void jl_v8_scripts_sweep(struct jl_v8_scripts *scripts)
{
    struct jl_map all = scripts->by_key;
    scripts->by_key = (struct jl_map){0};
    size_t at = 0;
    for (struct jl_v8_script *script; (script = jl_map_next_pointer(&all, &at));) {
        if (!script->is_in_use) {
            destroy(script);
            continue;
        }
        script->is_in_use = false;
        JL_MUST(jl_map_put(&scripts->by_key, script->key, (uintptr_t)script));
    }
    jl_map_deinit(&all);
    jl_map_deinit(&scripts->texts);
}
