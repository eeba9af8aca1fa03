#include "support/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "support/cleaner.h"
#include "support/clock.h"
#include "support/must.h"

static void remove_draft(const void *path)
{
    unlink(path);
}

static void forget_draft(struct jl_replacement *replacement)
{
    jl_cleanup_cancel(replacement->draft);
    free(replacement->draft);
    replacement->draft = NULL;
}

static bool open_draft(struct jl_replacement *replacement, mode_t mode)
{
    const char *name = jl_base_name(replacement->path);
    if (!*name) {
        errno = ENOENT;
        return false;
    }
    uint32_t tag = (uint32_t)jl_hash_pair((uint64_t)getpid(), jl_now());
    char *draft = jl_must_format("%.*s.%.*s.%08" PRIx32 ".tmp", (int)(name - replacement->path),
                                 replacement->path, NAME_MAX / 2, name, tag);
    replacement->fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (replacement->fd < 0) {
        free(draft);
        return false;
    }
    replacement->draft = draft;
    jl_cleanup_set_path(draft, remove_draft, draft);
    return true;
}

bool jl_replacement_begin(struct jl_replacement *replacement, const char *path,
                          struct jl_error *error)
{
    *replacement = (struct jl_replacement){.fd = -1};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return JL_FAIL(error, "cannot write %s: it is %s", path,
                       S_ISDIR(old.st_mode) ? "a directory" : "not a regular file");
    if (exists ? faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 : errno == ENOENT)
        replacement->path = exists ? realpath(path, NULL) : jl_must_strdup(path);
    if (replacement->path && open_draft(replacement, exists ? old.st_mode & 0666 : 0666))
        return true;
    jl_error_set(error, "cannot write %s: %s", path, strerror(errno));
    jl_replacement_end(replacement);
    return false;
}

bool jl_replacement_commit(struct jl_replacement *replacement, struct jl_error *error)
{
    if (rename(replacement->draft, replacement->path) != 0)
        return JL_FAIL(error, "cannot write %s: %s", replacement->path, strerror(errno));
    forget_draft(replacement);
    return true;
}

void jl_replacement_end(struct jl_replacement *replacement)
{
    if (replacement->fd >= 0)
        close(replacement->fd);
    if (replacement->draft) {
        unlink(replacement->draft);
        forget_draft(replacement);
    }
    free(replacement->path);
    *replacement = (struct jl_replacement){.fd = -1};
}

bool jl_is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}
