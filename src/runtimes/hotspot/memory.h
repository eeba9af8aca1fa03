/* Numbers, strings and copies from a JVM's memory. */
#ifndef JL_RUNTIMES_HOTSPOT_MEMORY_H
#define JL_RUNTIMES_HOTSPOT_MEMORY_H

#include "base/cursor.h"
#include "runtimes/ops.h"

enum {
    JL_JVM_PAGE_SIZE = 4096 /* or a multiple of it */
};

/* A number of up to eight bytes in the process. It is 0 if it cannot be read. */
uint64_t jl_jvm_number(const struct jl_runtime_host *host, uint64_t address, size_t size);

/* A C string in the process, cut to fit. It is empty if it cannot be read. */
void jl_jvm_text(const struct jl_runtime_host *host, uint64_t address, char *out, size_t capacity);

/* A number in a copy of an object. It is 0 if the field is absent or lies outside the copy. */
uint64_t jl_jvm_field(const struct jl_piece *object, uint64_t offset, size_t size);

static inline uint64_t jl_jvm_word(const struct jl_runtime_host *host, uint64_t address)
{
    return jl_jvm_number(host, address, 8);
}

/* The piece is empty if the bytes cannot be read, or are too many to be real. */
struct jl_piece jl_jvm_copy(const struct jl_runtime_host *host, uint64_t start, uint64_t end);
void jl_jvm_free_copy(struct jl_piece *copy);

/* Takes a number in the UNSIGNED5 packing of a JDK version. */
bool jl_jvm_take_packed(uint32_t version, struct jl_cursor *cursor, uint32_t *number);

#endif
