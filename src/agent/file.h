/*
 * A file that is named after the process, lies in a directory that others can write to, and may be
 * shared with other agents and engines. Each piece goes in with one appending write, or not at all.
 */
#ifndef JL_AGENT_FILE_H
#define JL_AGENT_FILE_H

#include <limits.h>

#include "agent/status.h"
#include "base/buffer.h"

#ifndef PATH_MAX
#define PATH_MAX 4096
#endif

enum {
    JL_FILE_PIECE_SIZE = 1 << 16 /* a batch is written out whenever it has come to this much */
};

struct jl_file {
    int descriptor; /* -1: closed */
    unsigned writes_until_limit_is_read;
    uint64_t size_limit;
    uint64_t size_at_fork;
    char path[PATH_MAX];
};

/* Opens path. One that an earlier process left is emptied. *is_new: it was made or emptied. */
enum jitlens_status jl_file_open(struct jl_file *file, bool *is_new);
void jl_file_close(struct jl_file *file);

enum jitlens_status jl_file_append(struct jl_file *file, const void *bytes, size_t size);

/* Appends what a buffer holds, and empties it. */
enum jitlens_status jl_file_flush(struct jl_file *file, struct jl_buffer *buffer);

uint64_t jl_file_size(const struct jl_file *file);
void jl_file_cut(struct jl_file *file, uint64_t size);

/* All or nothing. */
bool jl_file_read(int descriptor, uint64_t offset, void *out, size_t size);

/* Lets another copy of the library get on with a file that both are opening. */
void jl_file_pause(void);
enum {
    JL_FILE_MOST_PAUSES = 100
};

#endif
