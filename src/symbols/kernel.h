/* Names of kernel functions, from a kallsyms file. */
#ifndef JL_SYMBOLS_KERNEL_H
#define JL_SYMBOLS_KERNEL_H

#include "symbols/image.h"

struct jl_kernel_symbols;

/*
 * Starts reading the file in the background, since the kernel is slow to write it; a look-up waits
 * for that. A file that is missing, or whose addresses are hidden, names nothing.
 */
struct jl_kernel_symbols *jl_kernel_symbols_open(const char *path);
void jl_kernel_symbols_destroy(
    struct jl_kernel_symbols *symbols); /* accepts NULL; never waits long */

bool jl_kernel_symbol_at(struct jl_kernel_symbols *symbols, uint64_t address,
                         struct jl_symbol *symbol);
bool jl_kernel_find_symbol(struct jl_kernel_symbols *symbols, const char *name, uint64_t *address);

/* The build id of the running kernel. Returns its size, or 0. */
size_t jl_running_kernel_build_id(unsigned char bytes[20]);

#endif
