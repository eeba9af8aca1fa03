#include "target/identity.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/proc_files.h"

void jl_identity_refresh(struct jl_identity *identity, struct jl_host *host)
{
    if (!host->is_live)
        return;
    struct jl_proc_status status = jl_read_thread_status(identity->pid);
    if (!status.pid)
        return;
    if (status.own_pid)
        identity->own_pid = status.own_pid;
    identity->user = status.user;
    identity->is_user_known = true;

    struct jl_root *root;
    if (jl_root_of_process(host, identity->pid, &root)) {
        jl_root_release(identity->root);
        identity->root = root;
    }
}

uint64_t jl_live_start_time(uint32_t pid)
{
    struct jl_proc_stat stat;
    uint64_t since_boot = jl_read_process_stat(pid, &stat) ? stat.start_time : 0;
    uint64_t monotonic = jl_now(), asleep = jl_read_clock(CLOCK_BOOTTIME) - monotonic;
    return since_boot > asleep ? since_boot - asleep : 0;
}

bool jl_is_older_than_process(const struct jl_host *host, const struct jl_identity *identity,
                              const struct stat *file)
{
    return host->unix_time_offset && identity->start_time &&
           jl_nanoseconds(file->st_mtim) + host->unix_time_slack <
               identity->start_time + host->unix_time_offset;
}

/* A process may have dropped its privileges since it wrote a file, or since it was looked at. */
static bool may_own_files(const struct jl_identity *identity, uint32_t owner)
{
    if (owner == 0 || owner == (identity->is_user_known ? identity->user : geteuid()))
        return true;
    struct jl_proc_status status = jl_read_thread_status(identity->pid);
    return status.pid && status.user == owner;
}

static int open_live_jit_file(const struct jl_identity *identity, struct jl_host *host,
                              const char *path, struct stat *status)
{
    int fd = jl_root_open(identity->root, path, JL_REFUSE_LAST_LINK, status);
    if (fd < 0)
        return -1;
    const char *fault = !may_own_files(identity, status->st_uid) ? "belongs to another user"
                        : status->st_nlink > 1                   ? "has other hard links"
                                                                 : NULL;
    if (!fault)
        return fd;
    jl_host_warn(host, "%s %s, and was not used for process %u", path, fault, identity->pid);
    close(fd);
    errno = ENOENT;
    return -1;
}

static int open_reporting_faults(const struct jl_identity *identity, struct jl_host *host,
                                 const char *path, struct stat *status)
{
    int fd = host->is_live ? open_live_jit_file(identity, host, path, status)
                           : jl_root_open(NULL, path, JL_FOLLOW_LAST_LINK, status);
    if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
        jl_host_warn(host, "cannot read %s: %s", path,
                     errno == EINVAL ? "it is not a regular file" : strerror(errno));
    return fd;
}

int jl_identity_open_jit_file(const struct jl_identity *identity, struct jl_host *host,
                              const char *path, char **found_path, struct stat *status)
{
    for (size_t i = 0; i <= host->jit_directory_count; i++) {
        char *candidate =
            i < host->jit_directory_count
                ? jl_must_format("%s/%s", host->jit_directories[i], jl_base_name(path))
                : jl_must_strdup(path);
        int fd = open_reporting_faults(identity, host, candidate, status);
        if (fd >= 0) {
            *found_path = candidate;
            return fd;
        }
        free(candidate);
    }
    return -1;
}

int jl_identity_open_file(const struct jl_identity *identity, const char *path, struct stat *status)
{
    char link[32], directory[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%u/cwd", identity->pid);
    if (*path != '/' && readlink(link, directory, sizeof directory - 1) <= 0)
        return -1;
    char *whole = jl_must_format("%s/%s", directory, path);
    int fd = jl_root_open(identity->root, whole, JL_FOLLOW_LAST_LINK, status);
    free(whole);
    return fd;
}

char *jl_identity_read_file(const struct jl_identity *identity, const char *path, size_t *size)
{
    enum {
        MAX_SIZE = 16 << 20
    };
    struct stat status;
    int fd = jl_identity_open_file(identity, path, &status);
    if (fd < 0)
        return NULL;
    *size = (size_t)status.st_size;
    char *bytes = *size <= MAX_SIZE ? jl_must_alloc(*size + 1, 1) : NULL;
    if (bytes && read(fd, bytes, *size) != status.st_size) {
        free(bytes);
        bytes = NULL;
    }
    close(fd);
    return bytes;
}
