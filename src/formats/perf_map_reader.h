/* Reads the lines of a perf map, "START SIZE NAME" in hex, however they are spelled. */
#ifndef JL_FORMATS_PERF_MAP_READER_H
#define JL_FORMATS_PERF_MAP_READER_H

#include "base/cursor.h"

struct jl_perf_map_entry {
    uint64_t address, size;
    const char *name; /* in the line, so not NUL-terminated; never empty */
    size_t name_length;
};

enum jl_perf_map_line {
    JL_PERF_MAP_ENTRY,
    JL_PERF_MAP_BLANK,
    JL_PERF_MAP_INVALID
};

/* Takes a line without its end. A last one with no end is taken only if the file is finished. */
bool jl_perf_map_take_line(struct jl_cursor *file, bool is_finished, struct jl_cursor *line);

/* Accepts a byte order mark, 0x, and any blanks around the fields. A size can be 0. */
enum jl_perf_map_line jl_perf_map_parse(struct jl_cursor line, struct jl_perf_map_entry *entry);

#endif
