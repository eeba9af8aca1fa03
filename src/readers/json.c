#include "readers/json.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "support/must.h"

void jl_json_parser_init(struct jl_json_parser *parser)
{
    *parser = (struct jl_json_parser){0};
    if (sqlite3_open(":memory:", &parser->database) != SQLITE_OK ||
        sqlite3_prepare_v2(parser->database, "SELECT value, key FROM json_each(?1)", -1,
                           &parser->each, NULL) != SQLITE_OK)
        jl_json_fail(parser, "SQLite cannot parse JSON: %s", sqlite3_errmsg(parser->database));
}

void jl_json_parser_deinit(struct jl_json_parser *parser)
{
    sqlite3_finalize(parser->each);
    sqlite3_close(parser->database);
    jl_arena_deinit(&parser->arena);
}

void jl_json_fail(struct jl_json_parser *parser, const char *format, ...)
{
    if (parser->has_failed)
        return;
    va_list values;
    va_start(values, format);
    vsnprintf(parser->fault.text, sizeof parser->fault.text, format, values);
    va_end(values);
    parser->has_failed = true;
}

static bool begin(struct jl_json_parser *parser, const char *json)
{
    if (parser->has_failed || !json)
        return false;
    sqlite3_reset(parser->each);
    sqlite3_bind_text(parser->each, 1, json, -1, SQLITE_STATIC);
    return true;
}

static bool step(struct jl_json_parser *parser)
{
    int status = sqlite3_step(parser->each);
    JL_MUST(status != SQLITE_NOMEM);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        jl_json_fail(parser, "its JSON is cut short or malformed");
    return status == SQLITE_ROW;
}

static void *keep(struct jl_json_parser *parser, const void *bytes, size_t size)
{
    void *copy = size ? jl_arena_copy(&parser->arena, bytes, size) : NULL;
    JL_MUST(copy || !size);
    return copy;
}

static const char *keep_text(struct jl_json_parser *parser, int column)
{
    const char *text = (const char *)sqlite3_column_text(parser->each, column);
    return text ? keep(parser, text, strlen(text) + 1) : NULL;
}

struct jl_json_members jl_json_split(struct jl_json_parser *parser, const char *json)
{
    JL_ARRAY(const char *) keys = {0}, values = {0};
    for (bool is_open = begin(parser, json); is_open && step(parser);) {
        JL_PUSH(&values, keep_text(parser, 0));
        JL_PUSH(&keys,
                sqlite3_column_type(parser->each, 1) == SQLITE_TEXT ? keep_text(parser, 1) : "");
    }
    size_t size = values.count * sizeof *values.items;
    struct jl_json_members members = {values.count, keep(parser, keys.items, size),
                                      keep(parser, values.items, size)};
    free(keys.items);
    free(values.items);
    return members;
}

const char *jl_json_member(struct jl_json_members object, const char *key)
{
    for (size_t i = 0; i < object.count; i++)
        if (strcmp(object.keys[i], key) == 0)
            return object.values[i];
    return NULL;
}

const double *jl_json_column(struct jl_json_parser *parser, struct jl_json_members table,
                             const char *key, size_t count)
{
    const double largest = 0x1p63;
    JL_ARRAY(double) numbers = {0};
    bool is_valid = true;
    for (bool is_open = begin(parser, jl_json_member(table, key)); is_open && step(parser);) {
        int type = sqlite3_column_type(parser->each, 0);
        double number = type == SQLITE_NULL ? -1 : sqlite3_column_double(parser->each, 0);
        is_valid &= type != SQLITE_TEXT && (number == -1 || (number >= 0 && number < largest));
        JL_PUSH(&numbers, number);
    }
    if (!is_valid || numbers.count != count)
        jl_json_fail(parser, "a column '%s' is not a list of %zu numbers in range", key, count);
    const double *column = keep(parser, numbers.items, numbers.count * sizeof *numbers.items);
    free(numbers.items);
    return column;
}
