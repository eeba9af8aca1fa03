/* Numbers, strings and copies from a process's memory as it is now. */
#ifndef JL_RUNTIMES_PEEK_H
#define JL_RUNTIMES_PEEK_H

#include "base/cursor.h"
#include "runtimes/ops.h"

enum {
    JL_PEEK_PAGE_SIZE = 4096 /* or a multiple of it */
};

/* A number of up to eight bytes in the process. It is 0 if it cannot be read. */
uint64_t jl_peek_number(const struct jl_runtime_host *host, uint64_t address, size_t size);

/* A C string in the process, cut to fit. It is empty if it cannot be read. */
void jl_peek_text(const struct jl_runtime_host *host, uint64_t address, char *out, size_t capacity);

/* A number in a copy of an object. It is 0 if the field is absent or lies outside the copy. */
uint64_t jl_copy_field(const struct jl_piece *object, uint64_t offset, size_t size);

static inline uint64_t jl_peek_word(const struct jl_runtime_host *host, uint64_t address)
{
    return jl_peek_number(host, address, 8);
}

/* The piece is empty if the bytes cannot be read, or are too many to be real. */
struct jl_piece jl_peek_copy(const struct jl_runtime_host *host, uint64_t start, uint64_t end);
void jl_copy_free(struct jl_piece *copy);

/* For many small reads that lie close together. Empty when zeroed, but for the host. */
struct jl_peek_cache {
    const struct jl_runtime_host *host;
    struct jl_peek_block {
        uint64_t address, look_time;
        unsigned char bytes[512];
    } blocks[128];
};

/* As the host's read, with the cache as its context. What it keeps lasts for one look. */
bool jl_peek_cached(void *context, uint64_t address, void *out, size_t size);

#endif
