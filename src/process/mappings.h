/* The executable mappings of one address space. Empty when zeroed. */
#ifndef JL_PROCESS_MAPPINGS_H
#define JL_PROCESS_MAPPINGS_H

#include <stdint.h>

#include "base/array.h"

struct jl_mapping {
    uint64_t start, end, offset;
    struct jl_binary *binary; /* the caller's own idea of the file; NULL for anonymous memory */
};

struct jl_mappings {
    JL_ARRAY(struct jl_mapping) sorted;
};

/* Replaces whatever it overlaps. Returns whether any of that belonged to a file. */
bool jl_mappings_add(struct jl_mappings *mappings, struct jl_mapping mapping);
const struct jl_mapping *jl_mappings_find(const struct jl_mappings *mappings, uint64_t address);
void jl_mappings_copy(struct jl_mappings *copy, const struct jl_mappings *original);
void jl_mappings_deinit(struct jl_mappings *mappings);

#endif
