#include "cli/earlier.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/outcome.h"
#include "support/cleaner.h"
#include "support/must.h"

#define WAITING "%s.replaced"

/* Returns false if the file was not worth keeping. */
static bool keep_by_outcome(const char *waiting, const char *old, const char *failed)
{
    struct jl_outcome outcome = jl_outcome_read(waiting), rival = jl_outcome_read(failed);
    if (!outcome.has_failed) {
        if (rival.has_failed) /* it is from before this success */
            unlink(failed);
        return rename(waiting, old) == 0;
    }
    if (outcome.sample_rows <= rival.sample_rows) {
        unlink(waiting);
        return false;
    }
    return rename(waiting, failed) == 0;
}

static void keep(const void *data)
{
    const char *path = data;
    char *waiting = jl_must_format(WAITING, path), *old = jl_must_format("%s.old", path),
         *failed = jl_must_format("%s.failed", path);
    struct stat file, in_place;
    if (lstat(waiting, &file) == 0 && S_ISREG(file.st_mode)) {
        bool was_replaced = stat(path, &in_place) != 0 || in_place.st_ino != file.st_ino;
        if (!was_replaced)
            unlink(waiting);
        else if (keep_by_outcome(waiting, old, failed))
            jl_say("the earlier profile is kept as %s",
                   stat(old, &in_place) == 0 && in_place.st_ino == file.st_ino ? old : failed);
    }
    free(waiting);
    free(old);
    free(failed);
}

static void forget(struct jl_earlier *earlier)
{
    jl_cleanup_cancel(earlier);
    free(earlier->path);
    earlier->path = NULL;
}

bool jl_earlier_replace(struct jl_earlier *earlier, struct jl_store *store, const char *path,
                        struct jl_error *error)
{
    earlier->path = realpath(path, NULL);
    if (!earlier->path)
        return jl_store_publish(store, error);
    keep(earlier->path); /* what a recorder left that died together with its cleaner */
    (void)jl_outcome_read(earlier->path); /* publishing removes its journal */
    jl_cleanup_set_path(earlier, keep, earlier->path);
    char *waiting = jl_must_format(WAITING, earlier->path);
    /* Not every file system has hard links. */
    bool is_moved = link(earlier->path, waiting) != 0 && rename(earlier->path, waiting) == 0;
    bool is_published = jl_store_publish(store, error);
    if (!is_published) {
        (void)(is_moved ? rename(waiting, earlier->path) : unlink(waiting));
        forget(earlier);
    }
    free(waiting);
    return is_published;
}

void jl_earlier_settle(struct jl_earlier *earlier, bool has_failed)
{
    if (!earlier->path)
        return;
    char *waiting = jl_must_format(WAITING, earlier->path);
    if (has_failed)
        keep(earlier->path);
    else
        unlink(waiting);
    free(waiting);
    forget(earlier);
}
