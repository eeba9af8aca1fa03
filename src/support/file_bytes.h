/*
 * A whole file in memory, private and writable. Small files are read, since perf inject makes more
 * of them than a process may have mappings. Large ones are mapped, and should such a file be cut
 * short later, as when a library is copied over, what it lost reads as zeros.
 */
#ifndef JL_SUPPORT_FILE_BYTES_H
#define JL_SUPPORT_FILE_BYTES_H

#include <stdbool.h>
#include <stddef.h>

struct jl_file_bytes {
    unsigned char *bytes; /* from malloc unless it is mapped */
    size_t size;
    bool is_mapped;
};

/* Returns NULL, or why it failed. Leaves fd open. */
const char *jl_file_bytes_load(int fd, struct jl_file_bytes *file);
void jl_file_bytes_deinit(struct jl_file_bytes *file);

/* Gives back the mapped pages that were only read. They come in again when they are next used. */
void jl_file_bytes_release_pages(void);

#endif
