/* A code object's line table, in each of its three formats. */
#ifndef JL_RUNTIMES_PYTHON_LINES_H
#define JL_RUNTIMES_PYTHON_LINES_H

#include "base/cursor.h"
#include "support/must.h"

/* The bytecode from the end of the range before, up to `end`. Line 0 is none. */
struct jl_python_line_range {
    uint32_t end, line;
};

struct jl_python_lines {
    JL_ARRAY(struct jl_python_line_range) ranges;
};

/* Fills in empty lines. False if the bytes are no table; the caller frees the ranges either way. */
bool jl_python_decode_lines(unsigned minor, struct jl_cursor table, uint32_t first_line,
                            struct jl_python_lines *lines);

/* False past the end of the bytecode. */
bool jl_python_line_at(const struct jl_python_lines *lines, uint64_t offset, uint32_t *line);

#endif
