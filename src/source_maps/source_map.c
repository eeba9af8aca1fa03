#include "source_maps/source_map.h"

#include <sqlite3.h>

#include "base/arena.h"
#include "base/text.h"
#include "source_maps/urls.h"
#include "support/must.h"

enum {
    MAX_NESTING = 4,
    MAX_TEXT_BYTES = 256 << 20 /* of sources and names, which a long sourceRoot multiplies */
};

struct texts {
    JL_ARRAY(const char *) list; /* NULL for an element that is no string */
};

struct jl_source_map {
    struct jl_map_segments segments;
    struct texts sources, names;
    struct jl_arena arena;
};

/* The members of one map, as SQLite gives them: strings decoded, and lists as JSON. */
enum member {
    VERSION,
    SOURCE_ROOT,
    SOURCES,
    NAMES,
    MAPPINGS,
    SECTIONS,
    MEMBER_COUNT
};

/* SQLite parses the text once for all the calls in a statement. */
static const char members_query[] =
    "SELECT json_extract(?1, '$.version'), json_extract(?1, '$.sourceRoot'),"
    " json_extract(?1, '$.sources'), json_extract(?1, '$.names'),"
    " json_extract(?1, '$.mappings'), json_extract(?1, '$.sections')";
static const char elements_query[] =
    "SELECT CASE type WHEN 'text' THEN atom END FROM json_each(?1)";
static const char sections_query[] =
    "SELECT json_extract(value, '$.offset.line'), json_extract(value, '$.offset.column'),"
    " json_extract(value, '$.map') FROM json_each(?1)";

#define NOT_JSON "it is not the JSON of a source map"

struct map_parser {
    struct jl_source_map *map;
    sqlite3 *database;
    const char *path;
};

static const char *column_of(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

/*
 * Gives NULL, on which a step fails, if this SQLite has no JSON. A text that is bound with its
 * length would be copied for each use, to end it with a NUL.
 */
static sqlite3_stmt *query(const struct map_parser *parser, const char *sql, const char *json)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(parser->database, sql, -1, &statement, NULL) == SQLITE_OK)
        sqlite3_bind_text(statement, 1, json, -1, SQLITE_STATIC);
    return statement;
}

static char *resolve_source(const struct map_parser *parser, const char *root, const char *source)
{
    char *url =
        jl_must_format("%s%s%s", root, *root && !jl_ends_with(root, "/") ? "/" : "", source);
    char *path = jl_url_resolve(parser->path, url);
    free(url);
    return path;
}

/* With a root, the elements are sources. */
static const char *add_texts(struct map_parser *parser, const char *list, const char *root,
                             struct texts *texts)
{
    struct jl_arena *arena = &parser->map->arena;
    sqlite3_stmt *row = query(parser, elements_query, list);
    int status;
    while ((status = sqlite3_step(row)) == SQLITE_ROW && arena->total <= MAX_TEXT_BYTES &&
           texts->list.count < JL_MAX_SEGMENTS) {
        const char *text = column_of(row, 0);
        char *path = text && root ? resolve_source(parser, root, text) : NULL;
        if (text) {
            text = path ? path : text;
            text = jl_arena_string(arena, text, strlen(text));
            JL_MUST(text);
        }
        JL_PUSH(&texts->list, text);
        free(path);
    }
    sqlite3_finalize(row);
    return status == SQLITE_DONE  ? NULL
           : status == SQLITE_ROW ? "it has too many sources or names"
                                  : NOT_JSON;
}

static const char *add_plain_map(struct map_parser *parser, sqlite3_stmt *members,
                                 struct jl_text_position offset)
{
    struct jl_source_map *map = parser->map;
    struct jl_map_section section = {offset, .first_source = (uint32_t)map->sources.list.count,
                                     .first_name = (uint32_t)map->names.list.count};
    const char *root = column_of(members, SOURCE_ROOT);
    const char *mappings = column_of(members, MAPPINGS);
    if (!mappings)
        return "it has no mappings";
    const char *fault =
        add_texts(parser, column_of(members, SOURCES), root ? root : "", &map->sources);
    fault = fault ? fault : add_texts(parser, column_of(members, NAMES), NULL, &map->names);
    section.source_count = (uint32_t)map->sources.list.count - section.first_source;
    section.name_count = (uint32_t)map->names.list.count - section.first_name;
    return fault ? fault : jl_segments_decode(&map->segments, mappings, strlen(mappings), &section);
}

static bool add_offset(sqlite3_stmt *section, struct jl_text_position *offset)
{
    if (sqlite3_column_type(section, 0) != SQLITE_INTEGER ||
        sqlite3_column_type(section, 1) != SQLITE_INTEGER)
        return false;
    uint64_t line = (uint64_t)sqlite3_column_int64(section, 0);
    uint64_t column = (uint64_t)sqlite3_column_int64(section, 1);
    if (line > INT32_MAX - offset->line || column > INT32_MAX - offset->column)
        return false;
    *offset = (struct jl_text_position){offset->line + (uint32_t)line,
                                        (line ? 0 : offset->column) + (uint32_t)column};
    return true;
}

/* NOLINTBEGIN(misc-no-recursion): the nesting of sections is limited */
static const char *add_map(struct map_parser *parser, const char *json,
                           struct jl_text_position offset, unsigned depth);

static const char *add_sections(struct map_parser *parser, const char *sections,
                                struct jl_text_position offset, unsigned depth)
{
    sqlite3_stmt *row = query(parser, sections_query, sections);
    const char *fault = depth == MAX_NESTING ? "its sections are nested too deeply" : NULL;
    int status = SQLITE_DONE;
    while (!fault && (status = sqlite3_step(row)) == SQLITE_ROW) {
        struct jl_text_position start = offset;
        if (!add_offset(row, &start) || !column_of(row, 2)) {
            fault = "a section of it lacks an offset or a map";
            break;
        }
        /* The last segment of the section before must not reach into this one. */
        struct jl_map_section border = {start};
        fault = jl_segments_decode(&parser->map->segments, "A", 1, &border);
        fault = fault ? fault : add_map(parser, column_of(row, 2), start, depth + 1);
    }
    sqlite3_finalize(row);
    return fault || status == SQLITE_DONE ? fault : NOT_JSON;
}

static const char *add_map(struct map_parser *parser, const char *json,
                           struct jl_text_position offset, unsigned depth)
{
    sqlite3_stmt *members = query(parser, members_query, json);
    const char *fault;
    if (sqlite3_step(members) != SQLITE_ROW)
        fault = NOT_JSON;
    else if (sqlite3_column_int64(members, VERSION) != 3)
        fault = "it is not of version 3";
    else if (column_of(members, SECTIONS))
        fault = add_sections(parser, column_of(members, SECTIONS), offset, depth);
    else
        fault = add_plain_map(parser, members, offset);
    sqlite3_finalize(members);
    return fault;
}
/* NOLINTEND(misc-no-recursion) */

/* A byte order mark may come first, or a line that keeps a browser from running the map. */
static const char *without_prefix(const char *json)
{
    if (jl_starts_with(json, ")]}"))
        return json + strcspn(json, "\n");
    return jl_starts_with(json, "\xef\xbb\xbf") ? json + 3 : json;
}

struct jl_source_map *jl_source_map_parse(const char *json, const char *path, const char **fault)
{
    struct map_parser parser = {jl_must_alloc(1, sizeof *parser.map), .path = path};
    JL_MUST(sqlite3_open_v2(":memory:", &parser.database,
                            SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK);
    *fault = add_map(&parser, without_prefix(json), (struct jl_text_position){0}, 0);
    sqlite3_close(parser.database);
    if (*fault) {
        jl_source_map_destroy(parser.map);
        return NULL;
    }
    jl_segments_sort(&parser.map->segments);
    return parser.map;
}

void jl_source_map_destroy(struct jl_source_map *map)
{
    if (!map)
        return;
    free(map->segments.list.items);
    free(map->sources.list.items);
    free(map->names.list.items);
    jl_arena_deinit(&map->arena);
    free(map);
}

size_t jl_source_map_memory(const struct jl_source_map *map)
{
    return map->segments.list.count * sizeof(struct jl_map_segment) + map->arena.total +
           (map->sources.list.count + map->names.list.count) * sizeof(char *);
}

bool jl_source_map_has_source(const struct jl_source_map *map, const char *path)
{
    for (size_t i = 0; i < map->sources.list.count; i++) {
        if (map->sources.list.items[i] && strcmp(map->sources.list.items[i], path) == 0)
            return true;
    }
    return false;
}

const char *jl_source_map_find(const struct jl_source_map *map, struct jl_text_position position,
                               uint32_t *line)
{
    const struct jl_map_segment *segment = jl_segment_at(&map->segments, position);
    if (!segment || segment->source == JL_SEGMENT_NONE)
        return NULL;
    *line = segment->line + 1;
    return map->sources.list.items[segment->source];
}

const char *jl_source_map_name(const struct jl_source_map *map, struct jl_text_position position)
{
    const struct jl_map_segment *segment = jl_segment_at(&map->segments, position);
    return segment && segment->generated.column == position.column &&
                   segment->name != JL_SEGMENT_NONE
               ? map->names.list.items[segment->name]
               : NULL;
}
