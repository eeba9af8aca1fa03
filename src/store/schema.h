/* The tables of a profile file. Released columns keep their names and meanings for ever. */
#ifndef JL_STORE_SCHEMA_H
#define JL_STORE_SCHEMA_H

#include <sqlite3.h>
#include <stdbool.h>

enum {
    JL_APPLICATION_ID = 0x4a49544c, /* "JITL" */
    JL_SCHEMA_VERSION = 2
};

/* In the order of writing and reading: each refers only to those before it. */
enum jl_store_table {
    JL_TABLE_RECORDING,
    JL_TABLE_UNWIND_METHODS,
    JL_TABLE_NOTES,
    JL_TABLE_EVENTS,
    JL_TABLE_PROCESSES,
    JL_TABLE_PROCESS_ORIGINS,
    JL_TABLE_THREADS,
    JL_TABLE_FILES,
    JL_TABLE_MODULES,
    JL_TABLE_FUNCTIONS,
    JL_TABLE_CODES,
    JL_TABLE_INLINED_CALLS,
    JL_TABLE_LOCATIONS,
    JL_TABLE_STACK_RUNS,
    JL_TABLE_SAMPLES,
    JL_TABLE_MARKERS,
    JL_TABLE_GENERATED_POSITIONS,
    JL_TABLE_SOURCE_STAMPS,
    JL_TABLE_COUNT
};

struct jl_table_layout {
    const char *name;
    const char *columns; /* their names, with commas between */
    const char *definition;
    const char *added_in_2; /* more columns, each after a comma, that version 1 lacks; or NULL */
    bool is_optional;       /* earlier writers of this version did not make it */
};

extern const struct jl_table_layout jl_tables[JL_TABLE_COUNT];

/* As sqlite3_open_v2, but the path is never taken for a URI or a special name. */
int jl_open_database(const char *path, int mode, sqlite3 **database);

/* Makes the tables and views in an empty database, inside the caller's transaction. */
bool jl_schema_create(sqlite3 *database);

#endif
