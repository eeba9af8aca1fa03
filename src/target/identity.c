#include "target/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "support/clock.h"
#include "support/must.h"

enum {
    MOST_PROC_BYTES = 1 << 18
};

char *jl_read_proc_file(uint32_t pid, const char *name, size_t *size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    JL_ARRAY(char) text = {0};
    ssize_t got;
    do {
        JL_MUST(JL_ARRAY_RESERVE(&text, 4096));
        got = read(fd, text.items + text.count, text.capacity - text.count - 1);
        text.count += got > 0 ? (size_t)got : 0;
    } while (got > 0 && text.count < MOST_PROC_BYTES);
    close(fd);
    if (text.count == 0)
        JL_ARRAY_FREE(&text);
    else
        text.items[text.count] = '\0';
    if (size)
        *size = text.count;
    return text.items;
}

/* The last number on a line of /proc/PID/status: the innermost pid, or the file system's user. */
static bool last_status_number(const char *status, const char *label, uint32_t *number)
{
    const char *line = strstr(status, label);
    if (!line)
        return false;
    const char *end = strchrnul(line + 1, '\n');
    const char *last = memrchr(line, '\t', (size_t)(end - line));
    if (last)
        *number = (uint32_t)strtoul(last, NULL, 10);
    return last != NULL;
}

void jl_identity_refresh(struct jl_identity *identity, struct jl_host *host)
{
    char *status = host->is_live ? jl_read_proc_file(identity->pid, "status", NULL) : NULL;
    if (!status)
        return;
    last_status_number(status, "\nNStgid:", &identity->own_pid);
    identity->is_user_known |= last_status_number(status, "\nUid:", &identity->user);
    free(status);

    struct jl_root *root;
    if (jl_root_of_process(host, identity->pid, &root)) {
        jl_root_release(identity->root);
        identity->root = root;
    }
}

uint64_t jl_live_start_time(uint32_t pid)
{
    enum {
        FIELDS_FROM_NAME_TO_START = 20
    };
    char *fields = jl_read_proc_file(pid, "stat", NULL);
    const char *field = fields ? strrchr(fields, ')') : NULL;
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
        field = strchr(field + 1, ' ');
    uint64_t ticks = field ? strtoull(field, NULL, 10) : 0;
    free(fields);
    uint64_t since_boot = ticks * (JL_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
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
    char *status = jl_read_proc_file(identity->pid, "status", NULL);
    uint32_t user;
    bool is_its_user_now = status && last_status_number(status, "\nUid:", &user) && user == owner;
    free(status);
    return is_its_user_now;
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
