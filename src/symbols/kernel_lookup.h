/* Asks the running kernel for one symbol at a time, which is far quicker than its list of all. */
#ifndef JL_SYMBOLS_KERNEL_LOOKUP_H
#define JL_SYMBOLS_KERNEL_LOOKUP_H

#include "symbols/symbol.h"

struct jl_kernel_lookup;

/* Returns NULL where BPF is not allowed. */
struct jl_kernel_lookup *jl_kernel_lookup_create(void);
void jl_kernel_lookup_destroy(struct jl_kernel_lookup *lookup); /* accepts NULL */

/* The name is good until the next call. */
bool jl_kernel_lookup_find(struct jl_kernel_lookup *lookup, uint64_t address,
                           struct jl_symbol *symbol);

#endif
