#include "store/outcome.h"

#include "store/schema.h"
#include "support/must.h"

#define FAILURE_NOTE "the run failed: "

void jl_outcome_note_failure(struct jl_profile *profile, const char *reason)
{
    char *note = jl_must_format(FAILURE_NOTE "%s", reason);
    jl_profile_note(profile, note);
    free(note);
}

struct jl_outcome jl_outcome_read(const char *path)
{
    static const char query[] =
        "SELECT (SELECT max(id) FROM samples),"
        " NOT is_finished OR EXISTS (SELECT 1 FROM notes WHERE text GLOB '" FAILURE_NOTE "*')"
        " FROM recording";
    struct jl_outcome outcome = {0};
    sqlite3 *database = NULL;
    sqlite3_stmt *row = NULL;
    if (jl_open_database(path, SQLITE_OPEN_READWRITE, &database) == SQLITE_OK &&
        sqlite3_prepare_v2(database, query, -1, &row, NULL) == SQLITE_OK &&
        sqlite3_step(row) == SQLITE_ROW) {
        outcome.sample_rows = (uint64_t)sqlite3_column_int64(row, 0);
        outcome.has_failed = sqlite3_column_int(row, 1) || !outcome.sample_rows;
    }
    sqlite3_finalize(row);
    sqlite3_close(database);
    return outcome;
}
