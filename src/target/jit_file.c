#include "target/jit_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "support/clock.h"
#include "support/must.h"

enum {
    USUAL_READ_SIZE = 1 << 18,
    DISK_BLOCK = 4096
};

/* File times come from a clock that lags by up to a scheduler tick. */
#define FILE_TIME_LAG (10 * JL_MILLISECOND)

static void note_for_replay(const struct jl_jit_file *file, enum jl_replay_kind kind,
                            struct jl_piece piece)
{
    jl_replay_write(
        file->host->replay_writer,
        (struct jl_replay_record){kind, .jit_file = {file->replay_id, file->pid, file->replay_name,
                                                     piece, jl_nanoseconds(file->status.st_mtim)}});
}

static void note_bytes_for_replay(const struct jl_jit_file *file, const unsigned char *bytes,
                                  size_t size)
{
    for (size_t done = 0; done < size; done += USUAL_READ_SIZE)
        note_for_replay(file, JL_REPLAY_JIT_BYTES,
                        (struct jl_piece){file->offset - file->skipped + done,
                                          JL_MIN(size - done, (size_t)USUAL_READ_SIZE),
                                          bytes + done});
}

static int open_in_playback(struct jl_jit_file *file, const char *path)
{
    int fd = jl_playback_open_jit_file(file->host->playback, file->pid, file->replay_name);
    if (fd >= 0) {
        (void)fstat(fd, &file->status);
        file->path = jl_must_strdup(path);
    }
    return fd;
}

bool jl_jit_file_open(struct jl_jit_file *file, const struct jl_identity *identity,
                      struct jl_host *host, const char *path)
{
    /* A map's name holds the pid of its own namespace, which a replay does not know. */
    *file =
        (struct jl_jit_file){.host = host,
                             .pid = identity->pid,
                             .replay_name = jl_must_strdup(
                                 jl_ends_with(path, ".map") ? JL_REPLAY_MAP : jl_base_name(path))};
    file->fd = host->playback
                   ? open_in_playback(file, path)
                   : jl_identity_open_jit_file(identity, host, path, &file->path, &file->status);
    if (file->fd < 0) {
        free(file->replay_name);
        return false;
    }
    file->root = jl_root_retain(identity->root);
    /* Each program of a process has an identity of its own, and reads the file for itself. */
    file->replay_id =
        jl_hash_pair(jl_hash_pair(file->status.st_dev, file->status.st_ino), (uintptr_t)identity) |
        1;
    note_for_replay(file, JL_REPLAY_JIT_OPEN, (struct jl_piece){0});
    return true;
}

void jl_jit_file_close(struct jl_jit_file *file)
{
    note_for_replay(file, JL_REPLAY_JIT_CLOSE, (struct jl_piece){0});
    close(file->fd);
    free(file->path);
    free(file->replay_name);
    jl_root_release(file->root);
}

static void remember_seam(struct jl_jit_file *file)
{
    size_t size = (size_t)JL_MIN(file->offset, sizeof file->seam);
    ssize_t got = pread(file->fd, file->seam, size, (off_t)(file->offset - size));
    file->seam_size = got == (ssize_t)size ? size : 0;
}

static bool was_written_anew(const struct jl_jit_file *file)
{
    unsigned char seam[sizeof file->seam];
    size_t size = file->seam_size;
    return size && (pread(file->fd, seam, size, (off_t)(file->offset - size)) != (ssize_t)size ||
                    memcmp(seam, file->seam, size) != 0);
}

static void note_time_of_writing(struct jl_jit_file *file)
{
    file->earliest = file->last_look;
    file->latest = UINT64_MAX;
    if (!file->host->is_changing)
        return;
    uint64_t written =
        jl_nanoseconds(file->status.st_mtim) - file->host->unix_time_offset + FILE_TIME_LAG;
    file->latest = jl_host_now(file->host);
    if (written > file->earliest && written < file->latest)
        file->latest = written;
}

static bool read_new_bytes(struct jl_jit_file *file, size_t largest_record,
                           jl_jit_file_reader *reader, void *context)
{
    uint64_t end = (uint64_t)file->status.st_size;
    JL_ARRAY(unsigned char) buffer = {0};
    for (size_t wanted = USUAL_READ_SIZE; file->offset < end && !file->is_damaged;) {
        size_t size = (size_t)JL_MIN(end - file->offset, wanted);
        JL_MUST(JL_ARRAY_RESERVE(&buffer, size));
        ssize_t got = pread(file->fd, buffer.items, size, (off_t)file->offset);
        if (got <= 0)
            break;
        note_bytes_for_replay(file, buffer.items, (size_t)got);
        bool is_end = file->offset + (uint64_t)got == end || (size_t)got < size;
        struct jl_cursor bytes = jl_cursor_over(buffer.items, (size_t)got);
        reader(context, &bytes, is_end);
        file->offset += bytes.position;
        if (is_end)
            break;
        if (bytes.position == 0 && wanted >= largest_record) {
            free(buffer.items);
            return false;
        }
        wanted = bytes.position ? USUAL_READ_SIZE : wanted * 4;
    }
    free(buffer.items);
    return true;
}

bool jl_jit_file_follow(struct jl_jit_file *file, size_t largest_record, jl_jit_file_reader *reader,
                        void *context)
{
    uint64_t look = file->host->is_changing ? jl_host_now(file->host) : 0;
    struct timespec modified = file->status.st_mtim;
    if (fstat(file->fd, &file->status) != 0)
        return true;
    bool has_changed = (uint64_t)file->status.st_size != file->offset ||
                       jl_nanoseconds(modified) != jl_nanoseconds(file->status.st_mtim);
    bool fits = true;
    if (has_changed) {
        if (was_written_anew(file)) {
            file->offset = file->skipped = 0;
            file->is_damaged = false;
        }
        note_time_of_writing(file);
        fits = read_new_bytes(file, largest_record, reader, context);
        file->is_damaged |= !fits;
        remember_seam(file);
    }
    file->last_look = look;
    return fits;
}

void jl_jit_file_skip_to_end(struct jl_jit_file *file)
{
    file->offset = file->skipped = (uint64_t)file->status.st_size;
    remember_seam(file);
}

static bool free_blocks_within(int fd, uint64_t start, uint64_t end)
{
    start = (start + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK;
    end = end / DISK_BLOCK * DISK_BLOCK;
    return start >= end || fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
                                     (off_t)(end - start)) == 0;
}

void jl_jit_file_free_disk_space(struct jl_jit_file *file, const struct jl_file_part *kept,
                                 size_t kept_count)
{
    int fd = file->is_ours ? jl_reopen(file->fd, O_WRONLY) : -1;
    if (fd < 0)
        return;
    uint64_t used =
        file->is_damaged ? (uint64_t)file->status.st_size : file->offset - file->seam_size;
    /* The first block stays: it is mapped as the marker, and holds the header. */
    uint64_t start = DISK_BLOCK;
    bool is_freed = true;
    for (size_t i = 0; i < kept_count && is_freed; i++) {
        is_freed = free_blocks_within(fd, start, JL_MIN(kept[i].start, used));
        start = JL_MAX(start, kept[i].end);
    }
    if (!is_freed || !free_blocks_within(fd, start, used))
        jl_host_warn(file->host, "%s keeps growing: its file system cannot free part of a file",
                     file->path);
    close(fd);
    if (file->is_damaged)
        file->seam_size = 0;
}

void jl_jit_file_remove(struct jl_jit_file *file)
{
    if (file->is_ours)
        jl_root_remove(file->root, file->path, &file->status);
}
