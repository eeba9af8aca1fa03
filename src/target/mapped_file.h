/*
 * The file behind a live mapping, taken hold of when the mapping is reported. A path may lead to
 * another file a moment later, and an inode may be written over or used again, so a file is known
 * by its version: inode, size and both times.
 */
#ifndef JL_TARGET_MAPPED_FILE_H
#define JL_TARGET_MAPPED_FILE_H

#include "support/file_bytes.h"
#include "target/identity.h"

struct jl_file_version {
    uint64_t inode, size;
    uint64_t modified, changed; /* mtime and ctime, in Unix nanoseconds */
};

enum {
    JL_MAX_COPIED_BYTES = 128 << 20
};

/* What all held files use between them. Empty when zeroed. */
struct jl_file_budget {
    size_t descriptors, copied_bytes;
};

struct jl_mapped_file {
    struct jl_file_version version;
    uint64_t seen_at;          /* the Unix time at which it last had that version */
    int fd;                    /* -1 if none is held */
    struct jl_file_bytes copy; /* of a recent file, until someone takes it over */
    size_t copied_bytes;       /* counted in the budget */
    uint64_t fingerprint;      /* not 0: the copy was made from a process's memory */
};

struct jl_file_request {
    const struct jl_identity *mapper;
    const char *path;
    uint64_t start, end;
    uint64_t inode;     /* 0: not known */
    uint64_t mapped_at; /* Unix time */
};

enum jl_file_finding {
    JL_FILE_GONE,
    JL_FILE_FORBIDDEN,
    JL_FILE_CHANGED,
    JL_FILE_NOT_ELF,
    JL_FILE_FOUND
};

/* Opens the very file that was mapped, even if deleted. Keep or close file->fd if it is found. */
enum jl_file_finding jl_mapped_file_open(const struct jl_file_request *request,
                                         struct jl_mapped_file *file);

/* Copies a file just opened, if it is small and recent. False if it changed meanwhile. */
bool jl_mapped_file_copy(struct jl_mapped_file *file, struct jl_file_budget *budget);

/* Takes over fd, and closes it if one is held already or the budget is spent. */
void jl_mapped_file_hold(struct jl_mapped_file *file, int fd, struct jl_file_budget *budget);
void jl_mapped_file_close(struct jl_mapped_file *file, struct jl_file_budget *budget);
void jl_mapped_file_deinit(struct jl_mapped_file *file, struct jl_file_budget *budget);

/* Whether the inode had this version at a Unix time. Looks at a held file if it must. */
bool jl_mapped_file_was_current(struct jl_mapped_file *file, uint64_t time);

/* Whether a file just opened is surely a known one, unchanged. */
bool jl_mapped_file_is_same(const struct jl_mapped_file *known,
                            const struct jl_mapped_file *opened);

/* Whether its bytes were written to since. The path is used if no descriptor is held. */
bool jl_mapped_file_is_overwritten(const struct jl_mapped_file *file, const struct jl_root *root,
                                   const char *path);

/* The length of a path without the kernel's " (deleted)". */
size_t jl_mapped_path_length(const char *path);

#endif
