/*
 * A file that is named after the process, lies in a directory that others can write to, and may be
 * shared with other agents and engines. Each piece goes in with one appending write, or not at all.
 */
#ifndef JL_AGENT_FILE_H
#define JL_AGENT_FILE_H

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "agent/status.h"
#include "base/buffer.h"
#include "base/quiet_write.h"

#ifndef PATH_MAX
#define PATH_MAX 4096
#endif

enum {
    JL_FILE_PIECE_SIZE = 1 << 16 /* a batch is written out whenever it has come to this much */
};

struct jl_file {
    int descriptor;      /* -1: closed */
    bool has_size_limit; /* when that was last asked */
    uint64_t size_at_fork;
    char path[PATH_MAX];
};

/* Opens path. One that an earlier process left is emptied. *is_new: it was made or emptied. */
enum jitlens_status jl_file_open(struct jl_file *file, bool *is_new);
void jl_file_close(struct jl_file *file);

/* The rare parts of jl_file_append(). */
bool jl_file_fits_size_limit(struct jl_file *file, size_t size);
enum jitlens_status jl_file_undo_write(struct jl_file *file, ssize_t written, size_t size);

JL_AROUND_SYSTEM_CALL enum jitlens_status jl_file_append(struct jl_file *file, const void *bytes,
                                                         size_t size)
{
    /* Where a limit is known, asking first keeps part of a piece from showing for a moment. */
    if ((file->has_size_limit || !JL_SIZE_SIGNAL_GOES_TO_THREAD) &&
        !jl_file_fits_size_limit(file, size)) {
        errno = EFBIG;
        return jl_file_undo_write(file, -1, size);
    }
    ssize_t written = jl_write_quietly(file->descriptor, bytes, size);
    return written == (ssize_t)size ? JITLENS_OK : jl_file_undo_write(file, written, size);
}

/* Appends what a buffer holds, and empties it. */
JL_AROUND_SYSTEM_CALL enum jitlens_status jl_file_flush(struct jl_file *file,
                                                        struct jl_buffer *buffer)
{
    enum jitlens_status status = buffer->has_failed
                                     ? jl_refuse_for_memory()
                                     : jl_file_append(file, buffer->bytes, buffer->size);
    jl_buffer_reset(buffer);
    return status;
}

JL_AROUND_SYSTEM_CALL uint64_t jl_file_size(const struct jl_file *file)
{
    off_t end = lseek(file->descriptor, 0, SEEK_END);
    return end > 0 ? (uint64_t)end : 0;
}

void jl_file_cut(struct jl_file *file, uint64_t size);

/* A host that has closed its standard output would otherwise print into the file. Accepts -1. */
int jl_move_above_standard_streams(int descriptor);

/* All or nothing. */
bool jl_file_read(int descriptor, uint64_t offset, void *out, size_t size);

/* Lets another copy of the library get on with a file that both are opening. */
void jl_file_pause(void);
enum {
    JL_FILE_MAX_PAUSES = 100
};

#endif
