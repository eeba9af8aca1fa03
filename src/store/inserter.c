#include "store/inserter.h"

#include <string.h>

#include "support/must.h"

static size_t first_bound_column(const struct jl_inserter *inserter)
{
    return inserter->cells[0].type == JL_NEXT_ID.type;
}

static sqlite3_stmt *prepare_insert(struct jl_inserter *inserter, size_t rows)
{
    const struct jl_table_layout *table = &jl_tables[inserter->table];
    sqlite3_str *sql = sqlite3_str_new(inserter->database);
    sqlite3_str_appendf(sql, "REPLACE INTO %s (%s%s) VALUES ", table->name,
                        first_bound_column(inserter) ? strchr(table->columns, ' ') : table->columns,
                        table->added_in_2 ? table->added_in_2 : "");
    for (size_t row = 0; row < rows; row++) {
        sqlite3_str_appendall(sql, row ? ",(?" : "(?");
        for (size_t column = first_bound_column(inserter) + 1; column < inserter->column_count;
             column++)
            sqlite3_str_appendall(sql, ",?");
        sqlite3_str_appendall(sql, ")");
    }
    char *text = sqlite3_str_finish(sql);
    JL_MUST(text);
    sqlite3_stmt *statement = NULL;
    inserter->status = sqlite3_prepare_v2(inserter->database, text, -1, &statement, NULL);
    sqlite3_free(text);
    return statement;
}

static int bind_cell(sqlite3_stmt *statement, int position, const struct jl_cell *cell)
{
    switch (cell->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, position, (sqlite3_int64)cell->value);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, position, cell->bytes, (int)cell->value, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, position, cell->bytes, cell->value, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, position);
    }
}

static bool is_same_number(const struct jl_cell *one, const struct jl_cell *other)
{
    return one->type == other->type &&
           (!one->type || (one->type == SQLITE_INTEGER && one->value == other->value));
}

static void bind_rows(struct jl_inserter *inserter, sqlite3_stmt *statement, size_t first,
                      size_t rows)
{
    bool keeps_bindings = statement == inserter->last_run;
    inserter->last_run = statement;
    int position = 0;
    for (size_t row = first; row < first + rows; row++) {
        for (size_t column = first_bound_column(inserter); column < inserter->column_count;
             column++) {
            const struct jl_cell *cell = &inserter->cells[row * inserter->column_count + column];
            struct jl_cell *bound = &inserter->bound[position++];
            if (keeps_bindings && is_same_number(cell, bound))
                continue;
            *bound = *cell;
            inserter->status = bind_cell(statement, position, cell);
            if (inserter->status != SQLITE_OK) {
                inserter->last_run = NULL;
                return;
            }
        }
    }
}

static void insert_rows(struct jl_inserter *inserter, sqlite3_stmt **statement, size_t first,
                        size_t rows)
{
    if (inserter->status == SQLITE_OK && !*statement)
        *statement = prepare_insert(inserter, rows);
    if (inserter->status == SQLITE_OK)
        bind_rows(inserter, *statement, first, rows);
    if (inserter->status != SQLITE_OK)
        return;
    sqlite3_step(*statement);
    inserter->status = sqlite3_reset(*statement);
}

bool jl_inserter_flush(struct jl_inserter *inserter)
{
    if (inserter->row_count == JL_ROWS_IN_BATCH) {
        insert_rows(inserter, &inserter->batch[inserter->table], 0, JL_ROWS_IN_BATCH);
    } else {
        for (size_t row = 0; row < inserter->row_count; row++)
            insert_rows(inserter, &inserter->single[inserter->table], row, 1);
    }
    inserter->row_count = 0;
    return inserter->status == SQLITE_OK;
}

void jl_insert_row(struct jl_inserter *inserter, enum jl_store_table table,
                   const struct jl_cell *cells, size_t count)
{
    if (table != inserter->table || inserter->row_count == JL_ROWS_IN_BATCH)
        jl_inserter_flush(inserter);
    inserter->table = table;
    inserter->column_count = count;
    memcpy(&inserter->cells[inserter->row_count++ * count], cells, count * sizeof *cells);
}

void jl_inserter_close(struct jl_inserter *inserter)
{
    for (size_t i = 0; i < JL_TABLE_COUNT; i++) {
        sqlite3_finalize(inserter->single[i]);
        sqlite3_finalize(inserter->batch[i]);
    }
    sqlite3_close(inserter->database);
    memset(inserter, 0, sizeof *inserter);
}
