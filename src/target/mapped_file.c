#include "target/mapped_file.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/recent_file.h"

/* File times advance a kernel tick at a time, so two writes this close can get the same. */
#define FILE_CLOCK_TICK (10 * JL_MILLISECOND)

enum {
    MAX_HELD_DESCRIPTORS = 2048
};

size_t jl_mapped_path_length(const char *path)
{
    static const char mark[] = " (deleted)";
    return strlen(path) - (jl_ends_with(path, mark) ? strlen(mark) : 0);
}

static struct jl_file_version version_of(const struct stat *status)
{
    return (struct jl_file_version){status->st_ino, (uint64_t)status->st_size,
                                    jl_nanoseconds(status->st_mtim),
                                    jl_nanoseconds(status->st_ctim)};
}

static bool is_written_since(const struct jl_file_version *version, const struct stat *status)
{
    return version->size != (uint64_t)status->st_size ||
           version->modified != jl_nanoseconds(status->st_mtim);
}

static bool could_change_unseen(const struct jl_mapped_file *file)
{
    return file->seen_at - file->version.changed < FILE_CLOCK_TICK;
}

static long file_system_of(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 ? (long)system.f_type : 0;
}

/* A mapping may show the inode of the layer below, where stat shows the stacked file system's. */
static bool is_stacked(long file_system)
{
    return file_system == OVERLAYFS_SUPER_MAGIC || file_system == FUSE_SUPER_MAGIC;
}

/* On hugetlbfs, an ELF header is that of text that was copied there. */
static bool holds_other_data(int fd)
{
    char magic[SELFMAG];
    return file_system_of(fd) == HUGETLBFS_MAGIC ||
           (pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) != 0);
}

static enum jl_file_finding judge(const struct jl_file_request *request,
                                  const struct jl_mapped_file *file, bool is_mapped_or_deleted)
{
    const struct jl_file_version *version = &file->version;
    bool is_untouched = version->changed <= request->mapped_at;
    if (request->inode && request->inode != version->inode &&
        !(is_untouched && is_stacked(file_system_of(file->fd))))
        return JL_FILE_CHANGED;
    if (holds_other_data(file->fd))
        return JL_FILE_NOT_ELF;
    /* Times from a file server whose clock is ahead say nothing. */
    if (is_untouched || version->changed > jl_read_clock(CLOCK_REALTIME) + FILE_CLOCK_TICK)
        return JL_FILE_FOUND;
    /* Deleting, renaming and chmod move only the ctime, but so does a copy that keeps the mtime. */
    return version->modified <= request->mapped_at && is_mapped_or_deleted ? JL_FILE_FOUND
                                                                           : JL_FILE_CHANGED;
}

static enum jl_file_finding try_path(const struct jl_file_request *request, const char *path,
                                     struct jl_mapped_file *file)
{
    bool is_link_of_process = path != request->path;
    struct stat status;
    *file = (struct jl_mapped_file){.seen_at = jl_read_clock(CLOCK_REALTIME)};
    file->fd = jl_root_open(is_link_of_process ? NULL : request->mapper->root, path,
                            JL_FOLLOW_LAST_LINK, &status);
    if (file->fd < 0)
        return errno == EACCES && !is_link_of_process ? JL_FILE_FORBIDDEN : JL_FILE_GONE;
    file->version = version_of(&status);
    enum jl_file_finding finding = judge(request, file, is_link_of_process || !status.st_nlink);
    if (finding != JL_FILE_FOUND) {
        close(file->fd);
        *file = (struct jl_mapped_file){.fd = -1};
    }
    return finding;
}

static bool leads_to(const char *link, const char *path)
{
    char target[PATH_MAX] = "";
    size_t length = jl_mapped_path_length(path);
    return readlink(link, target, sizeof target - 1) > 0 &&
           jl_mapped_path_length(target) == length && memcmp(target, path, length) == 0;
}

enum jl_file_finding jl_mapped_file_open(const struct jl_file_request *request,
                                         struct jl_mapped_file *file)
{
    enum jl_file_finding best = try_path(request, request->path, file);
    /* Only the link to the main program takes no privilege. */
    char links[2][80];
    snprintf(links[0], sizeof links[0], "/proc/%u/map_files/%" PRIx64 "-%" PRIx64,
             request->mapper->pid, request->start, request->end);
    snprintf(links[1], sizeof links[1], "/proc/%u/exe", request->mapper->pid);
    for (size_t i = 0; i < JL_COUNT_OF(links) && best < JL_FILE_NOT_ELF; i++) {
        if (i > 0 && !leads_to(links[i], request->path))
            continue;
        enum jl_file_finding finding = try_path(request, links[i], file);
        best = JL_MAX(best, finding);
    }
    return best;
}

bool jl_mapped_file_copy(struct jl_mapped_file *file, struct jl_file_budget *budget)
{
    if (file->version.size > JL_MAX_COPIED_BYTES - budget->copied_bytes ||
        !jl_copy_recent_file(file->fd, &file->copy))
        return true;
    struct stat status;
    if (fstat(file->fd, &status) != 0 || is_written_since(&file->version, &status)) {
        jl_file_bytes_deinit(&file->copy);
        return false;
    }
    file->copied_bytes = file->copy.size;
    budget->copied_bytes += file->copied_bytes;
    return true;
}

/* The samplers need descriptors for every thread, and come first. */
static size_t descriptor_limit(void)
{
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    return (size_t)JL_MIN(limit.rlim_cur / 4, (rlim_t)MAX_HELD_DESCRIPTORS);
}

void jl_mapped_file_hold(struct jl_mapped_file *file, int fd, struct jl_file_budget *budget)
{
    if (file->fd >= 0 || budget->descriptors >= descriptor_limit()) {
        close(fd);
        return;
    }
    file->fd = fd;
    budget->descriptors++;
}

void jl_mapped_file_close(struct jl_mapped_file *file, struct jl_file_budget *budget)
{
    if (file->fd < 0)
        return;
    close(file->fd);
    file->fd = -1;
    budget->descriptors--;
}

void jl_mapped_file_deinit(struct jl_mapped_file *file, struct jl_file_budget *budget)
{
    jl_mapped_file_close(file, budget);
    jl_file_bytes_deinit(&file->copy);
    budget->copied_bytes -= file->copied_bytes;
    file->copied_bytes = 0;
}

bool jl_mapped_file_was_current(struct jl_mapped_file *file, uint64_t time)
{
    if (time <= file->seen_at)
        return JL_MIN(file->version.changed, file->version.modified) <= time;
    uint64_t now = jl_read_clock(CLOCK_REALTIME);
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0 || is_written_since(&file->version, &status))
        return false;
    bool is_untouched =
        jl_nanoseconds(status.st_ctim) == file->version.changed && !could_change_unseen(file);
    if (!is_untouched && status.st_nlink)
        return false;
    file->seen_at = now;
    return true;
}

bool jl_mapped_file_is_same(const struct jl_mapped_file *known, const struct jl_mapped_file *opened)
{
    return memcmp(&known->version, &opened->version, sizeof known->version) == 0 &&
           !could_change_unseen(known);
}

bool jl_mapped_file_is_overwritten(const struct jl_mapped_file *file, const struct jl_root *root,
                                   const char *path)
{
    struct stat status;
    if (file->fd >= 0)
        return fstat(file->fd, &status) == 0 && is_written_since(&file->version, &status);
    int fd = jl_root_open(root, path, JL_FOLLOW_LAST_LINK, &status);
    if (fd < 0)
        return false;
    close(fd);
    return status.st_ino == file->version.inode && is_written_since(&file->version, &status);
}
