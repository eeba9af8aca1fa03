/* The tables and heaps of ECMA-335, in which both assemblies and portable PDBs are written. */
#ifndef JL_RUNTIMES_DOTNET_METADATA_H
#define JL_RUNTIMES_DOTNET_METADATA_H

#include "base/cursor.h"

enum jl_clr_table {
    JL_CLR_TYPE_REF = 0x01,
    JL_CLR_TYPE_DEF = 0x02,
    JL_CLR_METHOD_DEF = 0x06,
    JL_CLR_TYPE_SPEC = 0x1b,
    JL_CLR_ASSEMBLY_REF = 0x23,
    JL_CLR_NESTED_CLASS = 0x29,
    JL_CLR_DOCUMENT = 0x30,
    JL_CLR_METHOD_DEBUG_INFORMATION = 0x31,
    JL_CLR_TABLE_COUNT = 64
};

/* It borrows the bytes. A zeroed one is empty. */
struct jl_clr_metadata {
    struct jl_cursor strings, blobs, pdb;
    uint8_t heap_sizes;
    uint32_t row_counts[JL_CLR_TABLE_COUNT];
    struct jl_cursor tables[JL_CLR_TABLE_COUNT];
};

bool jl_clr_metadata_open(struct jl_clr_metadata *metadata, const void *bytes, size_t size);

/* Rows count from 1, and columns from 0. What is not there is 0, or empty. */
uint32_t jl_clr_cell(const struct jl_clr_metadata *metadata, enum jl_clr_table table, uint32_t row,
                     unsigned column);
const char *jl_clr_string(const struct jl_clr_metadata *metadata, uint32_t index);
struct jl_cursor jl_clr_blob(const struct jl_clr_metadata *metadata, uint32_t index);

/* The compressed integers of blobs. */
bool jl_clr_take_unsigned(struct jl_cursor *cursor, uint32_t *number);
bool jl_clr_take_signed(struct jl_cursor *cursor, int32_t *number);

#endif
