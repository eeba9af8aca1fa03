#include "store/schema.h"

#include "base/array.h"
#include "base/terms.h"
#include "support/must.h"

const struct jl_table_layout jl_tables[JL_TABLE_COUNT] = {
    [JL_TABLE_RECORDING] =
        {"recording",
         "id, writer, command, sampler, arch, start_unix_ns, duration_ns, interval_ns, lost, "
         "is_finished",
         "(id INTEGER PRIMARY KEY, writer TEXT, command TEXT, sampler TEXT, arch TEXT,"
         " start_unix_ns INTEGER, duration_ns INTEGER, interval_ns INTEGER, lost INTEGER,"
         " is_finished INTEGER, lacks_kernel INTEGER)",
         ", lacks_kernel"},
    [JL_TABLE_UNWIND_METHODS] = {"unwind_methods", "id, name, frames",
                                 "(id INTEGER PRIMARY KEY, name TEXT, frames INTEGER)"},
    [JL_TABLE_NOTES] = {"notes", "id, text", "(id INTEGER PRIMARY KEY, text TEXT)"},
    [JL_TABLE_EVENTS] = {"events", "id, name, unit",
                         "(id INTEGER PRIMARY KEY, name TEXT, unit TEXT)"},
    [JL_TABLE_PROCESSES] = {"processes", "id, pid, name, start_ns, end_ns",
                            "(id INTEGER PRIMARY KEY, pid INTEGER, name TEXT, start_ns INTEGER,"
                            " end_ns INTEGER)"},
    [JL_TABLE_PROCESS_ORIGINS] = {"process_origins", "process_id, host, container",
                                  "(process_id INTEGER PRIMARY KEY REFERENCES processes,"
                                  " host TEXT, container TEXT)",
                                  .is_optional = true},
    [JL_TABLE_THREADS] = {"threads", "id, process_id, tid, name, start_ns, end_ns",
                          "(id INTEGER PRIMARY KEY, process_id INTEGER REFERENCES processes,"
                          " tid INTEGER, name TEXT, start_ns INTEGER, end_ns INTEGER)"},
    [JL_TABLE_FILES] = {"files", "id, path", "(id INTEGER PRIMARY KEY, path TEXT)"},
    [JL_TABLE_MODULES] = {"modules", "id, path, build_id, kind",
                          "(id INTEGER PRIMARY KEY, path TEXT, build_id TEXT, kind TEXT)"},
    [JL_TABLE_FUNCTIONS] = {"functions", "id, name, file_id, line, module_id",
                            "(id INTEGER PRIMARY KEY, name TEXT, file_id INTEGER REFERENCES files,"
                            " line INTEGER, module_id INTEGER REFERENCES modules)"},
    [JL_TABLE_CODES] =
        {"codes", "id, function_id, module_id, tier_id, address, size, is_unnamed, spelling, bytes",
         "(id INTEGER PRIMARY KEY, function_id INTEGER REFERENCES functions,"
         " module_id INTEGER REFERENCES modules, tier_id INTEGER REFERENCES tiers,"
         " address INTEGER, size INTEGER, is_unnamed INTEGER, spelling TEXT, bytes BLOB)"},
    [JL_TABLE_INLINED_CALLS] =
        {"inlined_calls", "location_id, level, function_id, file_id, line",
         "(location_id INTEGER REFERENCES locations, level INTEGER,"
         " function_id INTEGER REFERENCES functions, file_id INTEGER REFERENCES files,"
         " line INTEGER, PRIMARY KEY (location_id, level)) WITHOUT ROWID"},
    [JL_TABLE_LOCATIONS] = {"locations", "id, code_id, code_offset, file_id, line, inline_count",
                            "(id INTEGER PRIMARY KEY, code_id INTEGER REFERENCES codes,"
                            " code_offset INTEGER, file_id INTEGER REFERENCES files, line INTEGER,"
                            " inline_count INTEGER, is_approximate INTEGER)",
                            ", is_approximate"},
    [JL_TABLE_STACK_RUNS] = {"stack_runs", "first_id, caller_id, location_ids",
                             "(first_id INTEGER PRIMARY KEY, caller_id INTEGER,"
                             " location_ids TEXT)"},
    [JL_TABLE_SAMPLES] =
        {"samples",
         "id, time_ns, thread_id, stack_id, event_id, count, weight, ending_id, is_waiting, "
         "is_doubtful",
         "(id INTEGER PRIMARY KEY, time_ns INTEGER, thread_id INTEGER REFERENCES threads,"
         " stack_id INTEGER, event_id INTEGER REFERENCES events, count INTEGER, weight INTEGER,"
         " ending_id INTEGER REFERENCES endings, is_waiting INTEGER, is_doubtful INTEGER)"},
    [JL_TABLE_MARKERS] = {"markers", "id, time_ns, duration_ns, thread_id, name, code_id",
                          "(id INTEGER PRIMARY KEY, time_ns INTEGER, duration_ns INTEGER,"
                          " thread_id INTEGER REFERENCES threads, name TEXT,"
                          " code_id INTEGER REFERENCES codes)"},
    [JL_TABLE_GENERATED_POSITIONS] =
        {"generated_positions", "location_id, level, file_id, line, column_number",
         "(location_id INTEGER REFERENCES locations, level INTEGER,"
         " file_id INTEGER REFERENCES files, line INTEGER, column_number INTEGER,"
         " PRIMARY KEY (location_id, level)) WITHOUT ROWID"},
    [JL_TABLE_SOURCE_STAMPS] = {"source_stamps", "id, file_id, size, crc32, written_by_unix_ns",
                                "(id INTEGER PRIMARY KEY, file_id INTEGER REFERENCES files,"
                                " size INTEGER, crc32 INTEGER, written_by_unix_ns INTEGER)",
                                .is_optional = true},
};

/* For users' queries only: jitlens reads the tables. */
static const char *const views[] = {
    "CREATE VIEW stacks (id, caller_id, location_id) AS\n"
    "SELECT first_id + key, CASE key WHEN 0 THEN caller_id ELSE first_id + key - 1 END, value\n"
    "FROM stack_runs, json_each(location_ids)",

    "CREATE VIEW calls (location_id, level, is_innermost, function_id, function, tier, module,"
    " file, line, is_approximate) AS\n"
    "SELECT c.location_id, c.level, c.level = l.inline_count, f.id, f.name, t.name, m.path,"
    " files.path, c.line, l.is_approximate\n"
    "FROM (SELECT locations.id AS location_id, 0 AS level, function_id, file_id, line\n"
    "      FROM locations JOIN codes ON codes.id = code_id\n"
    "      UNION ALL SELECT location_id, level, function_id, file_id, line FROM inlined_calls) c\n"
    "JOIN locations l ON l.id = c.location_id JOIN codes ON codes.id = l.code_id\n"
    "JOIN functions f ON f.id = c.function_id JOIN tiers t ON t.id = codes.tier_id\n"
    "LEFT JOIN modules m ON m.id = codes.module_id LEFT JOIN files ON files.id = c.file_id",

    "CREATE VIEW stack_frames (stack_id, depth, location_id) AS\n"
    "WITH RECURSIVE parts (stack_id, last_id, first_id, depth) AS (\n"
    "  SELECT DISTINCT stack_id, stack_id,"
    " (SELECT max(first_id) FROM stack_runs WHERE first_id <= stack_id), 0\n"
    "  FROM samples WHERE stack_id IS NOT NULL\n"
    "  UNION ALL\n"
    "  SELECT stack_id, r.caller_id,"
    " (SELECT max(first_id) FROM stack_runs WHERE first_id <= r.caller_id),\n"
    "    depth + last_id - r.first_id + 1\n"
    "  FROM parts JOIN stack_runs r USING (first_id) WHERE r.caller_id IS NOT NULL)\n"
    "SELECT stack_id, depth + last_id - first_id - key, value\n"
    "FROM parts JOIN stack_runs USING (first_id), json_each(location_ids)\n"
    "WHERE key <= last_id - first_id",

    "CREATE VIEW named_samples (id, time_ns, pid, process, tid, thread, event, count, weight,"
    " ending,\n  stack_id, location_id, function_id, function, tier, file, line, is_approximate) "
    "AS\n"
    "SELECT s.id, time_ns, pid, p.name, tid, t.name,"
    " CASE WHEN is_waiting THEN 'waiting' ELSE e.name END,\n"
    "  count, weight, endings.name, stack_id, l.id, f.id, f.name, tiers.name, files.path,\n"
    "  CASE l.inline_count WHEN 0 THEN l.line ELSE i.line END, coalesce(l.is_approximate, 0)\n"
    "FROM samples s LEFT JOIN threads t ON t.id = thread_id\n"
    "LEFT JOIN processes p ON p.id = process_id LEFT JOIN events e ON e.id = event_id\n"
    "LEFT JOIN endings ON endings.id = ending_id\n"
    "LEFT JOIN locations l ON l.id ="
    " (SELECT json_extract(location_ids, '$[' || (stack_id - first_id) || ']')\n"
    "  FROM stack_runs WHERE first_id <= stack_id ORDER BY first_id DESC LIMIT 1)\n"
    "LEFT JOIN codes c ON c.id = l.code_id LEFT JOIN tiers ON tiers.id = c.tier_id\n"
    "LEFT JOIN inlined_calls i ON i.location_id = l.id AND i.level = l.inline_count\n"
    "LEFT JOIN functions f ON f.id = coalesce(i.function_id, c.function_id)\n"
    "LEFT JOIN files ON files.id = CASE l.inline_count WHEN 0 THEN l.file_id ELSE i.file_id END",
};

static void append_terms(sqlite3_str *sql)
{
    sqlite3_str_appendall(sql, "CREATE TABLE tiers (id INTEGER PRIMARY KEY, name TEXT);"
                               "INSERT INTO tiers VALUES ");
    for (int tier = 0; tier < JL_TIER_COUNT; tier++)
        sqlite3_str_appendf(sql, "%s(%d,%Q)", tier ? "," : "", tier,
                            jl_tier_name((enum jl_tier)tier));
    sqlite3_str_appendall(sql, ";CREATE TABLE endings (id INTEGER PRIMARY KEY, name TEXT);"
                               "INSERT INTO endings VALUES ");
    for (int ending = 0; ending < JL_END_COUNT; ending++)
        sqlite3_str_appendf(sql, "%s(%d,%Q)", ending ? "," : "", ending,
                            jl_ending_name((enum jl_ending)ending));
    sqlite3_str_appendall(sql, ";");
}

bool jl_schema_create(sqlite3 *database)
{
    sqlite3_str *sql = sqlite3_str_new(database);
    sqlite3_str_appendf(sql, "PRAGMA application_id = %d; PRAGMA user_version = %d;",
                        JL_APPLICATION_ID, JL_SCHEMA_VERSION);
    append_terms(sql);
    for (size_t i = 0; i < JL_TABLE_COUNT; i++)
        sqlite3_str_appendf(sql, "CREATE TABLE %s %s;", jl_tables[i].name, jl_tables[i].definition);
    for (size_t i = 0; i < JL_COUNT_OF(views); i++)
        sqlite3_str_appendf(sql, "%s;", views[i]);
    char *text = sqlite3_str_finish(sql);
    JL_MUST(text);
    bool is_made = sqlite3_exec(database, text, NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_free(text);
    return is_made;
}

int jl_open_database(const char *path, int mode, sqlite3 **database)
{
    char *plain = jl_must_format("%s%s", path[0] == '/' ? "" : "./", path);
    int status = sqlite3_open_v2(plain, database, mode | SQLITE_OPEN_NOMUTEX, NULL);
    free(plain);
    return status;
}
