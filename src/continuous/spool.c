#include "continuous/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "continuous/folder.h"
#include "support/must.h"
#include "support/replace.h"
#include "views/protobuf.h"

#define LARGEST_REQUEST (64 << 20)

bool jl_spool_open(struct jl_spool *spool, const char *stem, const char *extension,
                   uint64_t capacity, struct jl_error *error)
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
    *spool = (struct jl_spool){is_ours ? jl_must_format("%s/", path) : NULL, extension, capacity};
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

static char *path_of(const struct jl_spool *spool, const struct jl_spool_entry *entry)
{
    return jl_must_format("%s%020" PRIu64 "-%06" PRIu64 "%s", spool->folder, entry->time,
                          entry->part, spool->extension);
}

struct jl_spool_entries jl_spool_list(const struct jl_spool *spool)
{
    struct jl_file_list files = jl_list_files(spool->folder, "[0-9]*-[0-9]*");
    struct jl_spool_entries entries = {0};
    for (size_t i = 0; i < files.count; i++) {
        char *dash;
        struct jl_spool_entry entry = {.size = files.items[i].size};
        entry.time = strtoull(files.items[i].path + strlen(spool->folder), &dash, 10);
        entry.part = strtoull(dash + 1, NULL, 10);
        char *path = path_of(spool, &entry);
        if (strcmp(path, files.items[i].path) == 0)
            JL_PUSH(&entries, entry);
        free(path);
    }
    jl_file_list_deinit(&files);
    return entries;
}

bool jl_spool_remove(struct jl_spool *spool, const struct jl_spool_entry *entry,
                     const char *reason_for_loss)
{
    char *path = path_of(spool, entry);
    int error = unlink(path) == 0 ? 0 : errno;
    free(path);
    if (!error && reason_for_loss)
        jl_losses_add(&spool->losses, entry->time, reason_for_loss);
    return !error || error == ENOENT;
}

/* The period that is being added stays whole, however large it is. */
static void trim(struct jl_spool *spool, uint64_t time_added)
{
    struct jl_spool_entries entries = jl_spool_list(spool);
    uint64_t size = 0;
    for (size_t i = 0; i < entries.count; i++)
        size += entries.items[i].size;
    for (size_t i = 0; i < entries.count && size > spool->capacity; i++) {
        const struct jl_spool_entry *entry = &entries.items[i];
        if (entry->time != time_added && jl_spool_remove(spool, entry, "the spool is full"))
            size -= entry->size;
    }
    free(entries.items);
}

static void add_request(struct jl_spool *spool, uint64_t time, uint64_t part, const char *query,
                        const struct jl_buffer *body)
{
    char *path = path_of(spool, &(struct jl_spool_entry){time, part});
    struct jl_error error;
    struct jl_replacement file;
    bool is_added = jl_replacement_begin(&file, path, &error);
    if (is_added) {
        struct jl_sink sink;
        jl_sink_init_fd(&sink, file.fd);
        jl_sink_format(&sink, "%s\n", query);
        jl_write_gzipped(&sink, body);
        is_added = jl_sink_flush(&sink)
                       ? jl_replacement_commit(&file, &error)
                       : JL_FAIL(&error, "cannot write %s: %s", path, strerror(sink.error));
        jl_replacement_end(&file);
    }
    if (!is_added)
        jl_losses_add(&spool->losses, time, error.text);
    free(path);
    trim(spool, time);
}

bool jl_spool_next_part(struct jl_spool_parts *parts)
{
    size_t most = parts->count ? parts->count : parts->max_count;
    if (parts->body.size > parts->max_bytes && parts->count > 1) {
        most /= 2;
    } else if (parts->count) {
        add_request(parts->spool, parts->time, parts->part++, parts->query, &parts->body);
        parts->first += parts->count;
        if (parts->body.size < parts->max_bytes / 4)
            most = JL_MIN(2 * most, parts->max_count);
    }
    parts->count = JL_MIN(most, parts->total - parts->first);
    parts->body.size = 0;
    if (!parts->count)
        jl_buffer_deinit(&parts->body);
    return parts->count;
}

/* A gzip stream ends with the size of what it holds, in little-endian order. */
static bool parse_request(struct jl_spooled *request, size_t size)
{
    enum {
        PLAIN_SIZE_BYTES = 4
    };
    unsigned char *end = request->contents + size;
    unsigned char *line_end = memchr(request->contents, '\n', size);
    if (!line_end || end - line_end <= PLAIN_SIZE_BYTES)
        return false;
    *line_end = '\0';
    request->query = (const char *)request->contents;
    request->body = line_end + 1;
    request->body_size = (size_t)(end - request->body);
    for (int i = 1; i <= PLAIN_SIZE_BYTES; i++)
        request->plain_size = request->plain_size << 8 | end[-i];
    return request->plain_size <= LARGEST_REQUEST;
}

int jl_spool_read(const struct jl_spool *spool, const struct jl_spool_entry *entry,
                  struct jl_spooled *request)
{
    if (entry->size > LARGEST_REQUEST)
        return EBADMSG;
    char *path = path_of(spool, entry);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC), error = errno;
    free(path);
    if (fd < 0)
        return error;
    *request = (struct jl_spooled){*entry, jl_must_alloc(entry->size + 1, 1)};
    ssize_t size = read(fd, request->contents, entry->size);
    if (size < 0)
        error = errno;
    else
        error = (uint64_t)size == entry->size && parse_request(request, entry->size) ? 0 : EBADMSG;
    close(fd);
    if (error)
        jl_spooled_deinit(request);
    return error;
}

bool jl_spooled_inflate(struct jl_spooled *request)
{
    const int gzip_window = MAX_WBITS + 16;
    size_t query_size = strlen(request->query) + 1;
    unsigned char *contents = jl_must_alloc(query_size + request->plain_size, 1);
    memcpy(contents, request->query, query_size);
    z_stream stream = {.next_in = request->body,
                       .avail_in = (uInt)request->body_size,
                       .next_out = contents + query_size,
                       .avail_out = (uInt)request->plain_size};
    JL_MUST(inflateInit2(&stream, gzip_window) == Z_OK);
    bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    free(request->contents);
    *request = (struct jl_spooled){request->entry,        contents,         (const char *)contents,
                                   contents + query_size, stream.total_out, request->plain_size};
    return is_whole;
}

void jl_spooled_deinit(struct jl_spooled *request)
{
    free(request->contents);
    *request = (struct jl_spooled){0};
}
