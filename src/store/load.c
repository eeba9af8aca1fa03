/* Opening a profile file, which may be foreign, damaged, hostile or still being written. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/read.h"
#include "store/store.h"
#include "support/must.h"

enum {
    HEADER_BYTES = 100,
    HEADER_VERSION_OFFSET = 60,
    HEADER_APPLICATION_OFFSET = 68,
    WRITER_PATIENCE_MS = 10000,
    STEPS_PER_CHECK = 1000,
    STEPS_PER_BYTE = 8 /* a sound file takes less than one */
};

static const char sqlite_magic[] = "SQLite format 3";

static uint32_t big_endian_u32(const unsigned char *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static bool check_header(int fd, const char *path, struct jl_error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return JL_FAIL(error, "cannot read %s: it is not a regular file", path);
    unsigned char header[HEADER_BYTES] = {0};
    ssize_t length = pread(fd, header, sizeof header, 0);
    if (length <= 0)
        return JL_FAIL(error, "cannot read %s: %s", path, length ? strerror(errno) : "it is empty");
    if (memcmp(header, sqlite_magic, sizeof sqlite_magic) != 0)
        return JL_FAIL(error, "%s is neither a jitlens profile nor a perf.data file", path);
    if (length < HEADER_BYTES)
        return JL_FAIL(error, "%s is damaged: it ends at byte %zd", path, length);
    if (big_endian_u32(header + HEADER_APPLICATION_OFFSET) != JL_APPLICATION_ID)
        return JL_FAIL(error, "%s is a SQLite database, but not a jitlens profile", path);
    uint32_t version = big_endian_u32(header + HEADER_VERSION_OFFSET);
    if (version > JL_SCHEMA_VERSION)
        return JL_FAIL(error,
                       "%s has schema version %" PRIu32 ", and jitlens " JITLENS_VERSION_TEXT
                       " reads up to version %d; use a newer jitlens",
                       path, version, JL_SCHEMA_VERSION);
    return true;
}

static int spend_steps(void *context)
{
    int64_t *steps_left = context;
    return (*steps_left -= STEPS_PER_CHECK) < 0;
}

/* A profile is data. Nothing in its schema may run, and nothing in it may be endless. */
static void distrust(sqlite3 *database, uint64_t size, int64_t *steps_left)
{
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_drop_modules(database, NULL);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, (int)JL_MIN(size + 4096, INT32_MAX));
    sqlite3_limit(database, SQLITE_LIMIT_FUNCTION_ARG, 0);
    *steps_left = (int64_t)size * STEPS_PER_BYTE;
    sqlite3_progress_handler(database, STEPS_PER_CHECK, spend_steps, steps_left);
}

static uint32_t schema_version(sqlite3 *database)
{
    sqlite3_stmt *row;
    sqlite3_prepare_v2(database, "PRAGMA user_version", -1, &row, NULL);
    int version =
        row && sqlite3_step(row) == SQLITE_ROW ? sqlite3_column_int(row, 0) : JL_SCHEMA_VERSION;
    sqlite3_finalize(row);
    return (uint32_t)version;
}

/* Returns SQLite's extended code for why nothing could be read, or SQLITE_OK. */
static int read_database(const char *path, int mode, struct jl_profile *profile,
                         struct jl_damage *damage)
{
    sqlite3 *database;
    int status = jl_open_database(path, mode, &database);
    if (status == SQLITE_OK) {
        sqlite3_extended_result_codes(database, 1);
        sqlite3_busy_timeout(database, WRITER_PATIENCE_MS);
        /* This is what makes SQLite read a file that is shorter than its header says. */
        sqlite3_db_config(database, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
        /* Takes the lock that keeps a recorder from changing the file, and so its size. */
        status = sqlite3_exec(database, "BEGIN; PRAGMA cell_size_check = ON; PRAGMA schema_version",
                              NULL, NULL, NULL);
    }
    struct stat file;
    int64_t steps_left;
    if (status == SQLITE_OK && stat(path, &file) != 0)
        status = SQLITE_CANTOPEN;
    if (status == SQLITE_OK) {
        distrust(database, (uint64_t)file.st_size, &steps_left);
        jl_read_tables(database, schema_version(database), (uint64_t)file.st_size, profile, damage);
    }
    sqlite3_close(database);
    return status;
}

static bool copy_file(const char *from, const char *to)
{
    int source = open(from, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int target = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct stat status;
    ssize_t copied = -1;
    if (source >= 0 && target >= 0 && fstat(source, &status) == 0 && S_ISREG(status.st_mode)) {
        do
            copied = sendfile(target, source, NULL, 1 << 30);
        while (copied > 0);
    }
    if (source >= 0)
        close(source);
    if (target >= 0)
        close(target);
    return copied == 0;
}

/*
 * A journal can end in the name of a second journal, which SQLite deletes after the rollback. Ours
 * never do, so such a one is a trap.
 */
static bool names_another_journal(const char *journal)
{
    static const unsigned char magic[] = {0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7};
    unsigned char tail[sizeof magic] = {0};
    int fd = open(journal, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    bool has_tail = lseek(fd, -(off_t)sizeof tail, SEEK_END) >= 0 &&
                    read(fd, tail, sizeof tail) == (ssize_t)sizeof tail;
    close(fd);
    return has_tail && memcmp(tail, magic, sizeof magic) == 0;
}

/* The recorder died in mid-commit. Undoing that needs writing, so it is done in a copy. */
static int read_recovered_copy(const char *path, struct jl_profile *profile,
                               struct jl_damage *damage)
{
    const char *scratch = getenv("TMPDIR");
    char *folder = jl_must_format("%s/jitlens-XXXXXX", scratch && *scratch ? scratch : "/tmp");
    char *real_path = realpath(path, NULL);
    int status = SQLITE_READONLY_ROLLBACK;
    if (real_path && mkdtemp(folder)) {
        char *journal = jl_must_format("%s-journal", real_path);
        char *copy = jl_must_format("%s/profile", folder);
        char *journal_copy = jl_must_format("%s-journal", copy);
        if (copy_file(path, copy) && copy_file(journal, journal_copy) &&
            !names_another_journal(journal_copy))
            status = read_database(copy, SQLITE_OPEN_READWRITE, profile, damage);
        unlink(journal_copy);
        unlink(copy);
        rmdir(folder);
        free(journal_copy);
        free(copy);
        free(journal);
    }
    free(real_path);
    free(folder);
    return status;
}

static bool read_profile(const char *path, struct jl_profile *profile, struct jl_error *error)
{
    struct jl_damage damage = {.dropped_samples = 0};
    int status = read_database(path, SQLITE_OPEN_READONLY, profile, &damage);
    if (status == SQLITE_READONLY_ROLLBACK)
        status = read_recovered_copy(path, profile, &damage);
    if (status == SQLITE_READONLY_ROLLBACK)
        return JL_FAIL(error, "cannot read %s: its journal could not be played back in $TMPDIR",
                       path);
    if (status != SQLITE_OK)
        return JL_FAIL(error, "cannot read %s: %s", path, sqlite3_errstr(status));
    if (!damage.first[0])
        return true;
    if (!profile->samples.count)
        return JL_FAIL(error, "%s is damaged (%s), and no sample in it is whole", path,
                       damage.first);
    profile->facts.lost += damage.dropped_samples;
    jl_profile_note(profile, "The profile file is damaged: only its whole samples are shown.");
    jl_warn("%s is damaged (%s); using the samples that are whole", path, damage.first);
    return true;
}

struct jl_profile *jl_store_load(const char *path, struct jl_error *error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        jl_error_set(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    bool is_profile = check_header(fd, path, error);
    close(fd);
    if (!is_profile)
        return NULL;
    struct jl_profile *profile = jl_profile_create();
    JL_MUST(profile);
    if (read_profile(path, profile, error))
        return profile;
    jl_profile_destroy(profile);
    return NULL;
}
