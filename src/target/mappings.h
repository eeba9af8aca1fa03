/* The executable mappings of one address space. Empty when zeroed. */
#ifndef JL_TARGET_MAPPINGS_H
#define JL_TARGET_MAPPINGS_H

#include <stdint.h>

#include "base/array.h"

struct jl_mapping {
    uint64_t start, end, offset;
    struct jl_binary *binary; /* the caller's own idea of the file; NULL for anonymous memory */
    bool is_unproven_copy;    /* other memory lies there now, which may hold the same code */
    bool has_bias;
    uint64_t bias; /* from the binary's addresses as linked, once it has been worked out */
};

/*
 * A binary that was copied from memory some time after its mapping was made. It is the right one
 * only if the events up to that time show nothing else mapped there.
 */
struct jl_pending_mapping {
    struct jl_mapping mapping;
    uint64_t copied_at; /* 0: not copied yet, and the binary is the one that could not be opened */
    uint64_t mapped_at, next_try;
};

struct jl_mappings {
    JL_ARRAY(struct jl_mapping) sorted;
    JL_ARRAY(struct jl_pending_mapping) pending; /* a forked child does not get these */
    /* The one that was executed. Only for comparing: it is freed once nothing maps it. */
    const struct jl_binary *program;
};

/* Replaces whatever it overlaps. Returns whether any of that belonged to a file. */
bool jl_mappings_add(struct jl_mappings *mappings, struct jl_mapping mapping);
/* Call it once the events up to that time are in. Returns whether a mapping was replaced. */
bool jl_mappings_confirm(struct jl_mappings *mappings, uint64_t time);
const struct jl_mapping *jl_mappings_find(const struct jl_mappings *mappings, uint64_t address);
/* The one that holds the address, else the first above it; or NULL. */
const struct jl_mapping *jl_mappings_next(const struct jl_mappings *mappings, uint64_t address);
/* Settles the unproven copy at an address: it is its binary's code, or anonymous memory. */
void jl_mappings_settle_copy(struct jl_mappings *mappings, uint64_t address, bool is_copy);
void jl_mappings_note_bias(struct jl_mappings *mappings, uint64_t address, uint64_t bias);
void jl_mappings_copy(struct jl_mappings *copy, const struct jl_mappings *original);
void jl_mappings_deinit(struct jl_mappings *mappings);

static inline struct jl_mapping jl_mapping_part(const struct jl_mapping *whole, uint64_t start,
                                                uint64_t end)
{
    return (struct jl_mapping){start, end, whole->offset + (start - whole->start), whole->binary,
                               whole->is_unproven_copy};
}

#endif
