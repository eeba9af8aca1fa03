/* Opens a profile, and then reports on it and exports it, which rely on what opening checked. */
#include <sqlite3.h>

#include "fuzz.h"
#include "profile/export.h"
#include "store/schema.h"
#include "store/store.h"
#include "views/formats.h"
#include "views/report.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

static const char *const odd_values[] = {
    "NULL",
    "0",
    "1",
    "2",
    "-1",
    "255",
    "65536",
    "1 << 31",
    "1 << 32",
    "(1 << 32) - 1",
    "1 << 63",
    "~(1 << 63)",
    "1e300",
    "''",
    "x'00ff'",
    "'[]'",
    "'[0]'",
    "'[1,1,1'",
    "'[1,2,1,2]'",
    "'[4294967295]'",
    "hex(zeroblob(3000))",
};

/* Changed bytes rarely get past SQLite, so most changes are made to a value, through it. */
static void change_a_value(sqlite3 *database, unsigned *seed)
{
    const struct jl_table_layout *table = &jl_tables[rand_r(seed) % JL_TABLE_COUNT];
    const char *column = table->columns + rand_r(seed) % strlen(table->columns);
    while (column > table->columns && column[-1] != ' ')
        column--;
    char *sql = sqlite3_mprintf(
        "UPDATE OR REPLACE %s SET %.*s = %s WHERE %.*s %% 5 = %d", table->name,
        (int)strcspn(column, ","), column, odd_values[rand_r(seed) % JL_COUNT_OF(odd_values)],
        (int)strcspn(table->columns, ","), table->columns, rand_r(seed) % 5);
    sqlite3_exec(database, sql, NULL, NULL, NULL);
    sqlite3_free(sql);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    sqlite3 *database = NULL;
    sqlite3_int64 new_size = 0;
    if (rand_r(&seed) % 4 && !sqlite3_open(":memory:", &database) &&
        !sqlite3_deserialize(database, "main", data, (sqlite3_int64)size, (sqlite3_int64)capacity,
                             0)) {
        change_a_value(database, &seed);
        sqlite3_serialize(database, "main", &new_size, SQLITE_SERIALIZE_NOCOPY);
    }
    sqlite3_close(database);
    return new_size > 0 && (size_t)new_size <= capacity ? (size_t)new_size
                                                        : LLVMFuzzerMutate(data, size, capacity);
}

static int discard(void *context, const void *bytes, size_t size)
{
    (void)context;
    fuzz_read_bytes(bytes, size);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static jl_exporter *const exporters[] = {jl_export_folded, jl_export_otlp};
    struct jl_error error;
    struct jl_profile *profile = jl_store_load(fuzz_file("profile.jitlens", data, size), &error);
    if (!profile)
        return 0;
    struct jl_sink sink;
    jl_sink_init(&sink, discard, NULL);
    struct jl_report report;
    jl_report_init(&report, profile, false);
    jl_print_report(stdout, &report, &(struct jl_report_options){.limit = 10, .min_percent = -1});
    jl_write_json_report(&sink, &report, 10);
    jl_report_deinit(&report);
    for (size_t i = 0; i < JL_COUNT_OF(exporters); i++)
        exporters[i](profile, &(struct jl_export_options){0}, &sink);
    jl_sink_flush(&sink);
    jl_profile_destroy(profile);
    return 0;
}
