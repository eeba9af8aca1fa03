/*
 * Allocation in the command. When memory runs out it says so and exits with status 1, which leaves
 * a recording as it was at its last commit. The library never uses this.
 */
#ifndef JL_SUPPORT_MUST_H
#define JL_SUPPORT_MUST_H

#include "base/array.h"

_Noreturn void jl_out_of_memory(void);

#define JL_MUST(allocated) ((allocated) ? (void)0 : jl_out_of_memory())
#define JL_PUSH(array, ...) JL_MUST(JL_ARRAY_PUSH(array, __VA_ARGS__))

/* The caller frees each result. */
void *jl_must_alloc(size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *jl_must_copy(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *jl_must_strdup(const char *text) __attribute__((returns_nonnull));
char *jl_must_format(const char *format, ...)
    __attribute__((format(printf, 1, 2), returns_nonnull));

#endif
