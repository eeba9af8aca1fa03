/* Where the samples of one series fell, by line of source. */
#ifndef JL_VIEWS_LINES_H
#define JL_VIEWS_LINES_H

#include "views/hot.h"

/* Amounts are as in struct jl_hot. */
struct jl_hot_line {
    uint32_t function, file, line;
    uint64_t amount, approximate;
};

struct jl_hot_lines {
    struct jl_hot_line *items; /* the hottest first */
    size_t count, capacity;
};

/*
 * A sample counts for the line of its innermost frame: of the guest if the series has one, and
 * otherwise outside the kernel. If that line is not known it counts for none. The caller frees the
 * items.
 */
struct jl_hot_lines jl_find_hot_lines(const struct jl_hot *hot);

#endif
