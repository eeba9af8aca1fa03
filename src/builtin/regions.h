/*
 * Stretches of code by address, in a skip list that signal handlers read while one writer changes
 * it. A region that is taken out is only retired: its owner frees it once no handler and no queued
 * sample can refer to it. So a sample is named after what was there when it was taken.
 */
#ifndef JL_BUILTIN_REGIONS_H
#define JL_BUILTIN_REGIONS_H

#include <stdatomic.h>

#include "agent/code.h"
#include "builtin/platform.h"
#include "unwind/cfi.h"

enum {
    JL_REGION_LEVELS = 10
};

/* A registered function, or the start of a struct jl_loaded_image. */
struct jl_region {
    uintptr_t start, end;
    size_t serial;                  /* never used again by its list, and not 0 */
    struct jl_jit_code *registered; /* a copy, which it owns; NULL in an image */
    struct jl_cfi cfi;              /* its frames are empty if there is no unwind data */
    uint64_t registered_at;         /* on the profile's clock; 0: before it began */
    uint32_t registered_by;         /* a thread's id */
    struct jl_map locations, codes; /* the recorder's: rows of the profile, by address */
    struct jl_region *next_retired;
    _Atomic(struct jl_region *) next[JL_REGION_LEVELS];
};

/* Empty when zeroed. */
struct jl_regions {
    struct jl_region head;
    _Atomic(struct jl_region *) retired;
};

/* Safe in a signal handler. NULL if no region holds the address. */
struct jl_region *jl_regions_find(struct jl_regions *regions, uintptr_t address);

/* For the one writer. Inserting retires whatever the region overlaps. */
void jl_regions_insert(struct jl_regions *regions, struct jl_region *region);
void jl_regions_retire(struct jl_regions *regions, uintptr_t start, uintptr_t end);

/* Inserts a copy of registered code, and notes that in the code. False: no memory. */
bool jl_regions_add_code(struct jl_regions *regions, struct jl_jit_code *code, uint64_t time,
                         uint32_t thread);
/* Does nothing if another agent's code has taken the place. */
void jl_regions_retire_code(struct jl_regions *regions, const struct jl_jit_code *code);

/* Hands over all that are retired, linked by next_retired. Any thread may call it. */
struct jl_region *jl_regions_take_retired(struct jl_regions *regions);

#endif
