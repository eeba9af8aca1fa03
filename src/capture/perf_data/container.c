#include "capture/perf_data/container.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/perf_data/scratch.h"
#include "support/clock.h"
#include "support/must.h"

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" in the recorder's byte order */

enum {
    MAX_DATA_FILES = 4096,
    COPY_SIZE = 64 * 1024,
};

static const char *describe_foreign(struct jl_cursor start)
{
    static const struct {
        const char *magic, *cause;
    } known[] = {
        {"PERFFILE", "perf.data of version 1, from before 2012, is not supported"},
        {"SQLite format", "a profile or another SQLite database, not a perf.data file"},
        {"DTiJ", "a jitdump, not a perf.data file; give its folder with --jit-dir"},
        {"\177ELF", "an ELF binary, not a perf.data file"},
        {"\x1f\x8b", "packed with gzip, not a perf.data file; pipe it through zcat"},
        {"\x28\xb5\x2f\xfd", "packed with zstd, not a perf.data file; pipe it through zstdcat"},
    };
    for (size_t i = 0; i < JL_COUNT_OF(known); i++)
        if (start.size >= strlen(known[i].magic) &&
            !memcmp(start.data, known[i].magic, strlen(known[i].magic)))
            return known[i].cause;
    return start.size ? "not a perf.data file" : "empty, so not a perf.data file";
}

/* Reads the byte order, and tells the two layouts apart. */
static bool read_start(struct jl_cursor *start, const char *name, bool *has_pipe_layout,
                       struct jl_error *error)
{
    uint64_t magic, size;
    if (!jl_take_u64(start, &magic) || (magic != MAGIC && magic != jl_swap_u64(MAGIC)))
        return JL_FAIL(error, "%s: %s", name, describe_foreign(*start));
    start->swap = magic != MAGIC;
    if (!jl_take_u64(start, &size) ||
        (size != JL_PERF_PIPE_HEADER_SIZE && size < JL_PERF_FILE_HEADER_SIZE))
        return JL_FAIL(error, "%s: the perf.data header is cut short or damaged", name);
    *has_pipe_layout = size == JL_PERF_PIPE_HEADER_SIZE;
    return true;
}

static struct jl_perf_stream *add_stream(struct jl_perf_container *container)
{
    JL_MUST(JL_ARRAY_RESERVE(&container->streams, 1));
    return &container->streams.items[container->streams.count++];
}

static bool open_file(struct jl_perf_container *container, int fd, const char *name,
                      struct jl_error *error)
{
    struct jl_file_bytes file;
    const char *cause = jl_file_bytes_load(fd, &file);
    if (cause)
        return JL_FAIL(error, "%s: %s", name, cause);
    struct jl_cursor whole = jl_cursor_over(file.bytes, file.size), records = whole;
    bool has_pipe_layout, is_open = read_start(&whole, name, &has_pipe_layout, error);
    container->header.swap = whole.swap;
    if (is_open && has_pipe_layout)
        records = whole;
    else if (is_open &&
             !jl_perf_header_read_file(&container->header, whole, &records, &container->fault))
        is_open = JL_FAIL(error, "%s: the perf.data header is cut short or damaged", name);
    jl_perf_stream_over_file(add_stream(container), jl_must_strdup(name), file, records);
    return is_open;
}

static ssize_t read_fully(int fd, unsigned char *bytes, size_t size)
{
    size_t done = 0;
    for (ssize_t count = 1; count && done < size; done += (size_t)count)
        if ((count = read(fd, bytes + done, size - done)) < 0)
            return -1;
    return (ssize_t)done;
}

static bool copy_rest(int from, int to, struct jl_cursor start, const char *name,
                      struct jl_error *error)
{
    unsigned char bytes[COPY_SIZE];
    memcpy(bytes, start.data, start.size);
    uint64_t offset = 0;
    for (ssize_t count = (ssize_t)start.size; count; count = read_fully(from, bytes, COPY_SIZE)) {
        if (count < 0)
            return JL_FAIL(error, "%s: %s", name, strerror(errno));
        if (!jl_scratch_write(to, bytes, (size_t)count, offset, error))
            return false;
        offset += (uint64_t)count;
    }
    return true;
}

static bool open_pipe(struct jl_perf_container *container, int fd, const char *name,
                      struct jl_error *error)
{
    if (isatty(fd))
        return JL_FAIL(error, "%s: a terminal; pipe 'perf record -o -' into it", name);
    unsigned char bytes[JL_PERF_PIPE_HEADER_SIZE];
    ssize_t count = read_fully(fd, bytes, sizeof bytes);
    if (count < 0)
        return JL_FAIL(error, "%s: %s", name, strerror(errno));
    struct jl_cursor start = jl_cursor_over(bytes, (size_t)count);
    bool has_pipe_layout;
    if (!read_start(&start, name, &has_pipe_layout, error))
        return false;
    if (has_pipe_layout) {
        container->header.swap = start.swap;
        jl_perf_stream_over_pipe(add_stream(container), jl_must_strdup(name),
                                 fcntl(fd, F_DUPFD_CLOEXEC, 0), sizeof bytes, start.swap);
        return true;
    }
    /* The build ids come last in a file, and are needed first. */
    int copy = jl_scratch_open(error);
    if (copy < 0)
        return false;
    bool is_open =
        copy_rest(fd, copy, start, name, error) && open_file(container, copy, name, error);
    close(copy);
    return is_open;
}

/* "perf record --threads" writes data.0, data.1 and so on, of bare records, beside data. */
static bool open_data_files(struct jl_perf_container *container, const char *path,
                            struct jl_error *error)
{
    for (unsigned number = 0; number < MAX_DATA_FILES; number++) {
        char *name = jl_must_format("%s.%u", path, number);
        int fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        bool is_past_last = fd < 0 && errno == ENOENT;
        struct jl_file_bytes file = {0};
        const char *cause = fd < 0 ? strerror(errno) : jl_file_bytes_load(fd, &file);
        if (fd >= 0)
            close(fd);
        if (cause) {
            jl_error_set(error, "%s: %s", name, cause);
            free(name);
            return is_past_last;
        }
        struct jl_cursor records = {file.bytes, file.size, 0, container->header.swap};
        jl_perf_stream_over_file(add_stream(container), name, file, records);
    }
    return JL_FAIL(error, "%s: over %d data files, which is the limit", path, MAX_DATA_FILES);
}

static bool open_descriptor(struct jl_perf_container *container, int fd, const char *name,
                            struct jl_error *error)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return JL_FAIL(error, "%s: %s", name, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return open_pipe(container, fd, name, error);
    container->unix_time = jl_nanoseconds(status.st_mtim);
    return open_file(container, fd, name, error);
}

static bool open_path(struct jl_perf_container *container, const char *path, bool is_in_directory,
                      struct jl_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    bool is_open = open_descriptor(container, fd, path, error);
    if (fd >= 0)
        close(fd);
    return is_open && (!(is_in_directory || container->header.has_data_files) ||
                       open_data_files(container, path, error));
}

bool jl_perf_container_open(struct jl_perf_container *container, const char *path,
                            struct jl_error *error)
{
    struct stat status;
    if (!strcmp(path, "-"))
        return open_descriptor(container, STDIN_FILENO, "standard input", error);
    if (stat(path, &status) || !S_ISDIR(status.st_mode))
        return open_path(container, path, false, error);
    char *inner = jl_must_format("%s/data", path);
    bool is_open = access(inner, F_OK) && errno == ENOENT
                       ? JL_FAIL(error, "%s: a directory, but not one that perf recorded", path)
                       : open_path(container, inner, true, error);
    free(inner);
    return is_open;
}

void jl_perf_container_deinit(struct jl_perf_container *container)
{
    for (size_t i = 0; i < container->streams.count; i++)
        jl_perf_stream_deinit(&container->streams.items[i]);
    JL_ARRAY_FREE(&container->streams);
    jl_perf_header_deinit(&container->header);
}
