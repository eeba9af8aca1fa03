#include "continuous/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "continuous/folder.h"
#include "support/must.h"
#include "support/replace.h"
#include "views/pprof.h"

#define EXTENSION ".request"
#define LARGEST_REQUEST (64 << 20)

bool jl_spool_open(struct jl_spool *spool, const char *stem, uint64_t capacity,
                   struct jl_error *error)
{
    char *path = jl_must_format("%s.spool", stem);
    struct stat status;
    bool is_ours = false;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        jl_error_set(error, "cannot make the folder %s: %s", path, strerror(errno));
    else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 022)
        jl_error_set(error, "cannot use %s: it is not a folder that only this user can write",
                     path);
    else
        is_ours = true;
    *spool = (struct jl_spool){is_ours ? jl_must_format("%s/", path) : NULL, capacity};
    free(path);
    return is_ours;
}

void jl_spool_close(struct jl_spool *spool)
{
    if (spool->folder)
        rmdir(spool->folder);
    free(spool->folder);
    spool->folder = NULL;
}

static struct jl_file_list requests_in(const struct jl_spool *spool)
{
    return jl_list_files(spool->folder, "[0-9]*" EXTENSION);
}

static void trim(struct jl_spool *spool)
{
    struct jl_file_list files = requests_in(spool);
    uint64_t size = 0;
    for (size_t i = files.count; i-- > 0;) {
        size += files.items[i].size;
        if (size > spool->capacity && i + 1 < files.count && unlink(files.items[i].path) == 0)
            spool->dropped++;
    }
    jl_file_list_deinit(&files);
}

bool jl_spool_add(struct jl_spool *spool, uint64_t time, size_t part, const char *query,
                  const struct jl_buffer *body, struct jl_error *error)
{
    char *path = jl_must_format("%s%020" PRIu64 "-%06zu" EXTENSION, spool->folder, time, part);
    struct jl_replacement file;
    bool is_added = jl_replacement_begin(&file, path, error);
    if (is_added) {
        struct jl_sink sink;
        jl_sink_init_fd(&sink, file.fd);
        jl_sink_format(&sink, "%s\n", query);
        jl_write_gzipped(&sink, body);
        is_added = jl_sink_flush(&sink)
                       ? jl_replacement_commit(&file, error)
                       : JL_FAIL(error, "cannot write %s: %s", path, strerror(sink.error));
        jl_replacement_end(&file);
    }
    free(path);
    trim(spool);
    return is_added;
}

size_t jl_spool_count(const struct jl_spool *spool)
{
    struct jl_file_list files = requests_in(spool);
    size_t count = files.count;
    jl_file_list_deinit(&files);
    return count;
}

static bool read_request(const struct jl_listed_file *file, struct jl_spooled *request)
{
    request->path = jl_must_strdup(file->path);
    int fd =
        file->size > LARGEST_REQUEST ? -1 : open(file->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    request->contents = jl_must_alloc(file->size + 1, 1);
    bool is_read = read(fd, request->contents, file->size) == (ssize_t)file->size;
    close(fd);
    unsigned char *line_end = is_read ? memchr(request->contents, '\n', file->size) : NULL;
    if (!line_end)
        return false;
    *line_end = '\0';
    request->query = (const char *)request->contents;
    request->body = line_end + 1;
    request->body_size = file->size - (size_t)(request->body - request->contents);
    return true;
}

bool jl_spool_peek(const struct jl_spool *spool, struct jl_spooled *request)
{
    struct jl_file_list files = requests_in(spool);
    bool is_found = false;
    for (size_t i = 0; i < files.count && !is_found; i++) {
        struct jl_spooled candidate = {0};
        is_found = read_request(&files.items[i], &candidate);
        if (is_found)
            *request = candidate;
        else
            jl_spooled_release(&candidate, true);
    }
    jl_file_list_deinit(&files);
    return is_found;
}

void jl_spooled_release(struct jl_spooled *request, bool is_done)
{
    if (is_done)
        unlink(request->path);
    free(request->path);
    free(request->contents);
    *request = (struct jl_spooled){0};
}
