/* Tells x86-64 code that was replaced from code that was only patched or added to. */
#ifndef JL_ARCH_X86_64_BINARY_PATCHES_H
#define JL_ARCH_X86_64_BINARY_PATCHES_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Compares [start, end) in two copies of size bytes. Code in space that was empty, a new target or
 * constant, and a jump written over an instruction all leave existing frames as they were.
 */
bool jl_x86_is_code_replaced(const unsigned char *before, const unsigned char *after, size_t size,
                             size_t start, size_t end);

#endif
