/* JSON, parsed by SQLite a level at a time. The first fault sticks, and later calls give nothing.
 */
#ifndef JL_READERS_JSON_H
#define JL_READERS_JSON_H

#include <sqlite3.h>

#include "base/arena.h"
#include "support/message.h"

struct jl_json_parser {
    sqlite3 *database;
    sqlite3_stmt *each;
    struct jl_arena arena; /* holds every result */
    bool has_failed;
    struct jl_error fault;
};

void jl_json_parser_init(struct jl_json_parser *parser);
void jl_json_parser_deinit(struct jl_json_parser *parser);
void jl_json_fail(struct jl_json_parser *parser, const char *format, ...) JL_PRINTF(2);

/* The members of an object or an array. */
struct jl_json_members {
    size_t count;
    const char **keys;
    const char **values; /* a string's text, another value's JSON, or NULL for null */
};

/* NULL has no members. */
struct jl_json_members jl_json_split(struct jl_json_parser *parser, const char *json);

/* NULL if it is missing or null. */
const char *jl_json_member(struct jl_json_members object, const char *key);

/* A member that must be an array of `count` numbers, none negative but -1. Null gives -1. */
const double *jl_json_column(struct jl_json_parser *parser, struct jl_json_members table,
                             const char *key, size_t count);

#endif
