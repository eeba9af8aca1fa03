/* Finds which of many address ranges, nested or overlapping, hold an address. Zeroed is empty. */
#ifndef JL_SYMBOLS_RANGES_H
#define JL_SYMBOLS_RANGES_H

#include <stdint.h>

#include "base/array.h"

struct jl_item_range {
    uint64_t start, end;
    uint32_t item;      /* the owner's number for what lies there */
    uint32_t enclosing; /* how many ranges to go back to one that ends later; 0: none does */
};

struct jl_ranges {
    JL_ARRAY(struct jl_item_range) all;
};

void jl_ranges_add(struct jl_ranges *ranges, uint64_t start, uint64_t end, size_t item);

/* Call this between adding and finding. Ranges with the same start keep their order. */
void jl_ranges_sort(struct jl_ranges *ranges);

/* How many ranges start at or below an address. */
size_t jl_ranges_rank(const struct jl_ranges *ranges, uint64_t address);

/* Of those that hold the address, the one that starts last; or NULL. */
const struct jl_item_range *jl_ranges_find(const struct jl_ranges *ranges, uint64_t address);

void jl_ranges_deinit(struct jl_ranges *ranges);

#endif
