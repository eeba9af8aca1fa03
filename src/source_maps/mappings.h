/* The "mappings" of a source map: segments of base-64 numbers, each relative to the one before. */
#ifndef JL_SOURCE_MAPS_MAPPINGS_H
#define JL_SOURCE_MAPS_MAPPINGS_H

#include <stdint.h>

#include "base/array.h"

/* Both count from 0, and columns are in UTF-16 units. */
struct jl_text_position {
    uint32_t line, column;
};

#define JL_SEGMENT_NONE UINT32_MAX

enum {
    JL_MAX_SEGMENTS = 1 << 24
};

/* It reaches to the next one in its line. */
struct jl_map_segment {
    struct jl_text_position generated;
    uint32_t source, line; /* no source: the text there was made from nothing */
    uint32_t name;
};

struct jl_map_segments {
    JL_ARRAY(struct jl_map_segment) list;
};

/* Where one map lies within an index map: in the text, and in the lists of sources and names. */
struct jl_map_section {
    struct jl_text_position offset;
    uint32_t first_source, source_count, first_name, name_count;
};

/* Adds segments. Returns NULL, or what is wrong. */
const char *jl_segments_decode(struct jl_map_segments *segments, const char *text, size_t length,
                               const struct jl_map_section *section);

/* Call it after the last decoding, and before a search. */
void jl_segments_sort(struct jl_map_segments *segments);

/* NULL if no segment reaches there. */
const struct jl_map_segment *jl_segment_at(const struct jl_map_segments *segments,
                                           struct jl_text_position position);

/* The value of a base-64 digit, or -1. */
int jl_base64_digit(char digit);

#endif
