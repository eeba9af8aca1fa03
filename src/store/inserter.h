/*
 * Inserts rows many to a statement, which costs SQLite about half as much as one at a time. A row
 * with the key of an existing one replaces it. The first failure sticks.
 */
#ifndef JL_STORE_INSERTER_H
#define JL_STORE_INSERTER_H

#include <stdint.h>

#include "base/array.h"
#include "store/schema.h"

/* Its bytes are borrowed until the next flush. A zeroed cell is NULL. */
struct jl_cell {
    int type;       /* SQLITE_INTEGER, SQLITE_TEXT, SQLITE_BLOB or 0 */
    uint64_t value; /* the integer, or the size of bytes */
    const void *bytes;
};

/* In the first cell of every row of a table: one more than the highest id, found with no search. */
#define JL_NEXT_ID ((struct jl_cell){0})

enum {
    JL_ROWS_IN_BATCH = 32,
    JL_MAX_COLUMNS = 11
};

struct jl_inserter {
    sqlite3 *database;
    int status; /* SQLITE_OK, or the first failure */
    sqlite3_stmt *single[JL_TABLE_COUNT], *batch[JL_TABLE_COUNT];
    enum jl_store_table table;
    size_t column_count, row_count;
    struct jl_cell cells[JL_ROWS_IN_BATCH * JL_MAX_COLUMNS];
    sqlite3_stmt *last_run; /* it keeps these bindings, and many cells repeat */
    struct jl_cell bound[JL_ROWS_IN_BATCH * JL_MAX_COLUMNS];
};

void jl_insert_row(struct jl_inserter *inserter, enum jl_store_table table,
                   const struct jl_cell *cells, size_t count);
#define JL_INSERT(inserter, table, ...)                             \
    jl_insert_row(inserter, table, (struct jl_cell[]){__VA_ARGS__}, \
                  JL_COUNT_OF(((struct jl_cell[]){__VA_ARGS__})))

bool jl_inserter_flush(struct jl_inserter *inserter);

/* Frees the statements and closes the database. */
void jl_inserter_close(struct jl_inserter *inserter);

#endif
