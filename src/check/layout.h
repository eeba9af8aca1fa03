/* The functions that a file has placed so far, and that nothing has covered since. */
#ifndef JL_CHECK_LAYOUT_H
#define JL_CHECK_LAYOUT_H

#include "agent/registry.h"

struct jl_placed {
    const char *name;
    uint64_t start, size;
    uint64_t tail;   /* bytes after the code that perf maps along with it */
    uint64_t origin; /* the line or offset that placed it */
};

/* The function that holds an address, or else the first one above it. False if there is none. */
bool jl_layout_from(const struct jl_registry *layout, uint64_t address, struct jl_placed *found);

/* Copies the name. Returns whether it covered anything, which is then forgotten. */
bool jl_layout_place(struct jl_registry *layout, const struct jl_placed *placed);

/* Forgets all that overlaps the range. Returns whether anything did. */
bool jl_layout_clear(struct jl_registry *layout, uint64_t start, uint64_t size);

#endif
