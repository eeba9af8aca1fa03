/*
 * Writing. The file uses a rollback journal, not a write-ahead log, so between commits it is whole
 * by itself: what a killed recorder leaves can be copied or opened read-only. Nothing is synced,
 * since the kernel's cache outlives the recorder.
 */
#include "store/store.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/rows.h"
#include "support/must.h"
#include "support/replace.h"
#include "support/thread.h"

enum {
    LAST_COMMIT_PATIENCE_MS = 30000,
    MANY_SAMPLES = 4096 /* they take milliseconds to write, in which more pile up */
};

struct revision {
    uint64_t sample_number;
    uint32_t stack;
    uint8_t flags;
};

struct sample_changes {
    JL_ARRAY(struct jl_sample) added;
    JL_ARRAY(struct revision) revisions;
    struct jl_id_bases bases;
};

struct jl_store {
    char *name; /* as the user spelled it */
    struct jl_replacement file;
    struct jl_inserter inserter; /* its database is NULL between publishing and the next commit */
    bool has_schema, is_behind;
    struct jl_saved_rows saved;
    struct sample_changes changes; /* they add up while a reader keeps the file locked */

    /* It ends a commit of many samples, and has the inserter to itself until it is joined. */
    struct {
        pthread_t thread;
        bool is_running, has_failed;
        struct sample_changes changes;
        struct jl_saved_rows saved_before;
        struct jl_error error;
    } writer;
};

static bool fail_to_write(const struct jl_store *store, int status, struct jl_error *error)
{
    int cause = sqlite3_system_errno(store->inserter.database);
    const char *why = sqlite3_errstr(status);
    if (status == SQLITE_FULL)
        why = strerror(ENOSPC);
    else if (status == SQLITE_BUSY)
        why = "another program keeps it locked";
    else if (status == SQLITE_READONLY)
        why = "it has been moved, removed or made read-only";
    else if (cause && (status == SQLITE_IOERR || status == SQLITE_CANTOPEN))
        why = strerror(cause);
    return JL_FAIL(error, "cannot write %s: %s", store->name, why);
}

static int execute(struct jl_store *store, const char *sql)
{
    return sqlite3_exec(store->inserter.database, sql, NULL, NULL, NULL);
}

static bool is_still_at_its_path(const struct jl_replacement *file)
{
    struct stat ours, named;
    return fstat(file->fd, &ours) == 0 && stat(file->path, &named) == 0 &&
           ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

static bool open_database(struct jl_store *store, struct jl_error *error)
{
    const char *draft = store->file.draft;
    if (!draft && !is_still_at_its_path(&store->file))
        return fail_to_write(store, SQLITE_READONLY, error);
    int status = jl_open_database(draft ? draft : store->file.path, SQLITE_OPEN_READWRITE,
                                  &store->inserter.database);
    if (status == SQLITE_OK)
        status = execute(store, "PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY");
    if (status == SQLITE_OK && draft)
        status = execute(store, "PRAGMA journal_mode = MEMORY");
    if (status == SQLITE_OK || status == SQLITE_BUSY)
        return true;
    fail_to_write(store, status, error);
    jl_inserter_close(&store->inserter);
    return false;
}

struct jl_store *jl_store_create(const char *path, struct jl_error *error)
{
    struct jl_store *store = jl_must_alloc(1, sizeof *store);
    store->name = jl_must_strdup(path);
    if (jl_replacement_begin(&store->file, path, error) && open_database(store, error))
        return store;
    jl_store_close(store);
    return NULL;
}

static int apply_revisions(struct jl_store *store, const struct sample_changes *changes)
{
    if (!changes->revisions.count)
        return SQLITE_OK;
    sqlite3_stmt *update;
    int status = sqlite3_prepare_v2(store->inserter.database,
                                    "UPDATE samples SET stack_id = nullif(?, 0), is_waiting = ?,"
                                    " is_doubtful = ? WHERE id = ?",
                                    -1, &update, NULL);
    for (size_t i = 0; i < changes->revisions.count && status == SQLITE_OK; i++) {
        const struct revision *revision = &changes->revisions.items[i];
        sqlite3_bind_int64(
            update, 1,
            revision->stack ? (sqlite3_int64)(changes->bases.stacks + revision->stack) : 0);
        sqlite3_bind_int(update, 2, (revision->flags & JL_SAMPLE_WAITING) != 0);
        sqlite3_bind_int(update, 3, (revision->flags & JL_SAMPLE_DOUBTFUL) != 0);
        sqlite3_bind_int64(update, 4, (sqlite3_int64)revision->sample_number + 1);
        sqlite3_step(update);
        status = sqlite3_reset(update);
    }
    sqlite3_finalize(update);
    return status;
}

static void take_samples(struct sample_changes *changes, struct jl_profile *profile)
{
    if (!changes->added.count) {
        free(changes->added.items);
        changes->added.items = profile->samples.items;
        changes->added.count = profile->samples.count;
        changes->added.capacity = profile->samples.capacity;
        profile->samples.items = NULL;
        profile->samples.count = profile->samples.capacity = 0;
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        JL_PUSH(&changes->added, profile->samples.items[i]);
    profile->samples.count = 0;
}

static void clear_changes(struct sample_changes *changes)
{
    JL_ARRAY_FREE(&changes->added);
    JL_ARRAY_FREE(&changes->revisions);
}

static bool roll_back(struct jl_store *store, int status, struct jl_error *error)
{
    fail_to_write(store, status, error);
    execute(store, "ROLLBACK");
    return false;
}

static bool end_transaction(struct jl_store *store, struct sample_changes *changes,
                            struct jl_error *error)
{
    int status = jl_insert_samples(&store->inserter, &changes->bases, changes->added.items,
                                   changes->added.count)
                     ? apply_revisions(store, changes)
                     : store->inserter.status;
    if (status == SQLITE_OK)
        status = execute(store, "COMMIT");
    if (status != SQLITE_OK)
        return roll_back(store, status, error);
    clear_changes(changes);
    return true;
}

static void *write_in_background(void *context)
{
    struct jl_store *store = context;
    store->writer.has_failed =
        !end_transaction(store, &store->writer.changes, &store->writer.error);
    return NULL;
}

static bool start_writer(struct jl_store *store)
{
    store->writer.changes = store->changes;
    store->writer.saved_before = store->saved;
    store->writer.is_running = jl_start_thread(&store->writer.thread, write_in_background, store);
    *(store->writer.is_running ? &store->changes : &store->writer.changes) =
        (struct sample_changes){0};
    return store->writer.is_running;
}

static void wait_for_writer(struct jl_store *store)
{
    if (store->writer.is_running)
        pthread_join(store->writer.thread, NULL);
    store->writer.is_running = false;
}

static void mark_tasks(struct jl_profile *profile, bool are_saved)
{
    for (size_t i = 0; i < profile->processes.count; i++)
        profile->processes.items[i].is_saved = are_saved;
    for (size_t i = 0; i < profile->threads.count; i++)
        profile->threads.items[i].is_saved = are_saved;
}

/* After the writer has failed, so that a later commit can try again. */
static void take_back_changes(struct jl_store *store, struct jl_profile *profile)
{
    struct sample_changes *failed = &store->writer.changes;
    for (size_t i = 0; i < store->changes.revisions.count; i++)
        JL_PUSH(&failed->revisions, store->changes.revisions.items[i]);
    clear_changes(&store->changes);
    store->changes = *failed;
    *failed = (struct sample_changes){0};
    store->saved = store->writer.saved_before;
    store->writer.has_failed = false;
    store->is_behind = true;
    mark_tasks(profile, false);
}

static bool commit(struct jl_store *store, struct jl_profile *profile, bool is_last,
                   struct jl_error *error)
{
    JL_MUST(!profile->failed);
    wait_for_writer(store);
    if (store->writer.has_failed) {
        take_back_changes(store, profile);
        if (!is_last)
            return JL_FAIL(error, "%s", store->writer.error.text);
    }
    if (!store->inserter.database && !open_database(store, error))
        return false;
    take_samples(&store->changes, profile);
    store->changes.bases = store->saved.bases;
    sqlite3_busy_timeout(store->inserter.database, is_last ? LAST_COMMIT_PATIENCE_MS : 0);
    int status = execute(store, "BEGIN EXCLUSIVE");
    if (status == SQLITE_BUSY && !is_last) {
        store->is_behind = true;
        return true;
    }
    struct jl_saved_rows saved = store->saved;
    store->inserter.status = SQLITE_OK;
    if (status == SQLITE_OK && !store->has_schema && !jl_schema_create(store->inserter.database))
        status = sqlite3_errcode(store->inserter.database);
    if (status == SQLITE_OK && !jl_insert_new_rows(&store->inserter, profile, &saved))
        status = store->inserter.status;
    if (status != SQLITE_OK)
        return roll_back(store, status, error);
    bool is_long = !is_last && !store->file.draft && store->changes.added.count >= MANY_SAMPLES;
    if (!(is_long && start_writer(store)) && !end_transaction(store, &store->changes, error))
        return false;
    store->saved = saved;
    store->has_schema = true;
    store->is_behind = false;
    mark_tasks(profile, true);
    return true;
}

/* Sampling must not wait for someone's query, so only the last commit does. */
bool jl_store_commit(struct jl_store *store, struct jl_profile *profile, struct jl_error *error)
{
    return commit(store, profile, profile->facts.is_finished, error);
}

bool jl_store_commit_patiently(struct jl_store *store, struct jl_profile *profile,
                               struct jl_error *error)
{
    return commit(store, profile, true, error);
}

bool jl_store_end_part(struct jl_store *store, const struct jl_profile *profile)
{
    wait_for_writer(store);
    if (store->is_behind || store->writer.has_failed)
        return false;
    store->saved = jl_saved_rows_after(profile, &store->saved);
    return true;
}

void jl_store_revise(struct jl_store *store, uint64_t sample_number, uint32_t stack, uint8_t flags)
{
    JL_PUSH(&store->changes.revisions, (struct revision){sample_number, stack, flags});
}

/* SQLite would play what belonged to the old file into the new one. */
static void remove_journals(const char *path)
{
    static const char *const suffixes[] = {"-journal", "-wal", "-shm"};
    for (size_t i = 0; i < JL_COUNT_OF(suffixes); i++) {
        char *journal = jl_must_format("%s%s", path, suffixes[i]);
        unlink(journal);
        free(journal);
    }
}

void jl_store_remove(const char *path)
{
    unlink(path);
    remove_journals(path);
}

bool jl_store_publish(struct jl_store *store, struct jl_error *error)
{
    if (!store->file.draft)
        return true;
    jl_inserter_close(&store->inserter); /* the journal is named after the path that was opened */
    if (!jl_replacement_commit(&store->file, error))
        return false;
    remove_journals(store->file.path);
    return true;
}

void jl_store_close(struct jl_store *store)
{
    if (!store)
        return;
    wait_for_writer(store);
    jl_inserter_close(&store->inserter);
    jl_replacement_end(&store->file);
    clear_changes(&store->changes);
    clear_changes(&store->writer.changes);
    free(store->name);
    free(store);
}
