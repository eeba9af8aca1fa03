#include "agent/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* O_NONBLOCK, because a FIFO may have been put there. */
    OUTPUT_OPEN_FLAGS = O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY,
    HIGHEST_DESCRIPTOR_SEARCHED = 4096
};

void jl_file_pause(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* File times come from a coarse clock, and some file systems keep whole seconds or even pairs. */
static bool predates_process(const struct stat *status)
{
#ifdef __APPLE__
    struct timespec changed = status->st_mtimespec;
#else
    struct timespec changed = status->st_mtim;
#endif
    uint64_t latest = changed.tv_nsec
                          ? jl_os_nanoseconds(changed.tv_sec, changed.tv_nsec + 10000000)
                          : jl_os_nanoseconds(changed.tv_sec + 2, 0);
    struct jl_process_start start;
    return jl_os_process_start(&start) && latest < start.wall_time;
}

/*
 * If the wall clock was set forward, a file that is in use can look older than the process. A copy
 * of this library that is still deciding about the file has O_NONBLOCK set, and does not count.
 */
static bool is_open_elsewhere(int descriptor, const struct stat *status)
{
    struct stat other;
    for (int number = 0; number < HIGHEST_DESCRIPTOR_SEARCHED; number++) {
        if (number != descriptor && fstat(number, &other) == 0 && other.st_ino == status->st_ino &&
            other.st_dev == status->st_dev && !(fcntl(number, F_GETFL) & O_NONBLOCK))
            return true;
    }
    return false;
}

/* Of two copies of the library that both find it stale, the second then finds it fresh. */
static bool empty_if_stale(int descriptor)
{
    struct stat status;
    for (int pauses = 0; flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
                         pauses < JL_FILE_MAX_PAUSES;
         pauses++)
        jl_file_pause();
    bool is_emptied = fstat(descriptor, &status) == 0 && predates_process(&status) &&
                      !is_open_elsewhere(descriptor, &status) && ftruncate(descriptor, 0) == 0;
    if (is_emptied) {
        (void)fchmod(descriptor, 0600);
        (void)futimens(descriptor, NULL);
    }
    flock(descriptor, LOCK_UN);
    return is_emptied;
}

static enum jitlens_status check_file_is_safe(const char *path, const struct stat *status)
{
    const char *problem = NULL;
    if (S_ISLNK(status->st_mode) || (S_ISREG(status->st_mode) && status->st_nlink > 1))
        problem = "it is a link";
    else if (!S_ISREG(status->st_mode))
        problem = "it is not a plain file";
    else if (status->st_uid != geteuid())
        problem = "another user owns it";
    return problem ? jl_refuse(JITLENS_UNSAFE_FILE, "will not write to %.280s: %s", path, problem)
                   : JITLENS_OK;
}

static enum jitlens_status explain_failed_open(const char *path)
{
    struct stat status;
    jl_set_error_from_errno("open", path);
    return lstat(path, &status) == 0 && check_file_is_safe(path, &status) ? JITLENS_UNSAFE_FILE
                                                                          : JITLENS_SYSTEM_ERROR;
}

int jl_move_above_standard_streams(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

static enum jitlens_status examine_existing_file(const struct jl_file *file, bool *is_emptied)
{
    struct stat status;
    if (fstat(file->descriptor, &status) != 0)
        return jl_refuse_for_errno("examine", file->path);
    if (check_file_is_safe(file->path, &status))
        return JITLENS_UNSAFE_FILE;
    *is_emptied = predates_process(&status) && empty_if_stale(file->descriptor);
    return JITLENS_OK;
}

enum jitlens_status jl_file_open(struct jl_file *file, bool *is_new)
{
    /* samply on macOS sees open(), but not openat(). */
    int descriptor = open(file->path, OUTPUT_OPEN_FLAGS | O_CREAT | O_EXCL, 0600);
    *is_new = descriptor >= 0;
    if (!*is_new && errno == EEXIST)
        descriptor = open(file->path, OUTPUT_OPEN_FLAGS);
    file->descriptor = jl_move_above_standard_streams(descriptor);
    file->has_size_limit = true;
    if (file->descriptor < 0)
        return explain_failed_open(file->path);

    enum jitlens_status status = *is_new ? JITLENS_OK : examine_existing_file(file, is_new);
    if (status)
        jl_file_close(file);
    else
        fcntl(file->descriptor, F_SETFL, O_APPEND);
    return status;
}

void jl_file_close(struct jl_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

/* If another engine has just emptied the file, this makes it grow. */
void jl_file_cut(struct jl_file *file, uint64_t size)
{
    struct jl_held_signals held;
    int result;
    jl_hold_write_signals(&held);
    do
        result = ftruncate(file->descriptor, (off_t)size);
    while (result != 0 && errno == EINTR);
    jl_release_write_signals(&held, result != 0);
}

bool jl_file_fits_size_limit(struct jl_file *file, size_t size)
{
    uint64_t limit;
    file->has_size_limit = jl_file_size_limit(&limit);
    return !file->has_size_limit || jl_file_size(file) + size <= limit;
}

enum jitlens_status jl_file_undo_write(struct jl_file *file, ssize_t written, size_t size)
{
    if (written >= 0) {
        off_t end = lseek(file->descriptor, 0, SEEK_CUR);
        if (end >= written)
            jl_file_cut(file, (uint64_t)(end - written));
        errno = jl_file_fits_size_limit(file, size) ? ENOSPC : EFBIG;
    }
    return jl_refuse_for_errno("write to", file->path);
}

bool jl_file_read(int descriptor, uint64_t offset, void *out, size_t size)
{
    ssize_t count;
    do
        count = pread(descriptor, out, size, (off_t)offset);
    while (count < 0 && errno == EINTR);
    return count == (ssize_t)size;
}
