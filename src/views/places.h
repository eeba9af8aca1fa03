/* Where in one function the samples of a series fell: by line, by compiled version, by location. */
#ifndef JL_VIEWS_PLACES_H
#define JL_VIEWS_PLACES_H

#include "views/hot.h"

/* A sample counts once in a total, however often its stack passes the place. */
struct jl_hot_place {
    uint64_t key;
    uint64_t self, total; /* as in struct jl_hot */
    uint64_t approximate; /* of the total, what approximate locations gave */
    uint32_t latest_stack;
};

struct jl_places {
    struct jl_hot_place *items;
    size_t count, capacity;
    struct jl_map positions; /* plus 1; not valid once the places are sorted */
};

struct jl_function_places {
    struct jl_places lines;     /* keyed by file << 32 | line, and sorted by key */
    struct jl_places codes;     /* those it is inlined into as well; the hottest first */
    struct jl_places locations; /* sorted by code, then by offset */
    uint64_t with_line;         /* samples that are counted in some line */
    bool has_approximate;
};

void jl_function_places_init(struct jl_function_places *places, const struct jl_hot *hot,
                             uint32_t function);
void jl_function_places_deinit(struct jl_function_places *places);

#endif
