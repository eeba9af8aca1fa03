#include "runtimes/node/positions.h"

#include "base/cursor.h"
#include "base/rank.h"

enum {
    POSITION_IS_EXTERNAL = 1, /* in a file of V8's own */
    STEP_IS_ABSOLUTE = 4,
    OFFSET_BITS = 30,
    INLINING_BITS = 16,
    PREFIX_COUNT = 4, /* Wide and ExtraWide, and the same for a debugger */
};

/* The table has no symbol in every build, but its first bytecodes have not changed in years. */
void jl_v8_find_bytecode_sizes(const struct jl_runtime_host *host,
                               struct jl_v8_bytecode_sizes *sizes)
{
    static const uint8_t single[] = {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6};
    static const uint8_t twice[] = {1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9};
    uint64_t symbol =
        host->find_symbol(host->context, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
    uint64_t address = jl_v8_find_constant(host, symbol, single, sizeof single);
    const uint8_t *second =
        address && host->read(host->context, address, sizes->sizes, sizeof sizes->sizes)
            ? memmem(sizes->sizes, 256 + sizeof twice, twice, sizeof twice)
            : NULL;
    sizes->count = second ? (uint32_t)(second - sizes->sizes) : 0;
}

struct jl_v8_position jl_v8_unpack_position(uint64_t packed)
{
    if (packed & POSITION_IS_EXTERNAL)
        return (struct jl_v8_position){UINT32_MAX};
    return (struct jl_v8_position){(uint32_t)(packed >> 1 & ((1u << OFFSET_BITS) - 1)) - 1,
                                   packed >> (1 + OFFSET_BITS) & ((1u << INLINING_BITS) - 1)};
}

void jl_v8_decode_positions(const struct jl_v8_layout *layout, struct jl_piece table,
                            uint32_t code_size, struct jl_v8_positions *positions)
{
    struct jl_cursor cursor = jl_cursor_over(table.bytes, table.size);
    uint64_t after_start = 0, packed = 0; /* the first start is -1: a function's entry */
    while (jl_cursor_left(&cursor) && !layout->is_newer_than_known) {
        uint64_t step, change;
        if (!jl_take_uleb(&cursor, &step) || !jl_take_uleb(&cursor, &change) || step >> 32 ||
            (after_start += step >> layout->position_flag_bits) > code_size + 1ull) {
            JL_ARRAY_FREE(&positions->rows);
            return;
        }
        if (layout->position_flag_bits == 3 && (step & STEP_IS_ABSOLUTE))
            packed = 0;
        packed += change >> 1 ^ -(change & 1);
        JL_PUSH(&positions->rows, (struct jl_v8_position_row){(uint32_t)JL_MAX(after_start, 1) - 1,
                                                              jl_v8_unpack_position(packed)});
    }
}

void jl_v8_read_positions(struct jl_v8_heap *heap, uint64_t table, uint64_t code_size,
                          struct jl_v8_positions *positions)
{
    struct jl_piece copy = jl_v8_copy_byte_array(heap, table);
    jl_v8_decode_positions(&heap->layout, copy, (uint32_t)code_size, positions);
    free((void *)copy.bytes);
}

/* 0 if it is no bytecode. */
static size_t size_of_bytecode(const struct jl_v8_bytecode_sizes *sizes, struct jl_piece bytecode,
                               size_t at)
{
    uint8_t first = bytecode.bytes[at];
    if (first >= PREFIX_COUNT)
        return first < sizes->count ? sizes->sizes[first] : 0;
    if (at + 1 == bytecode.size || bytecode.bytes[at + 1] >= sizes->count)
        return 0;
    return 1u + sizes->sizes[(1u + first % 2) * sizes->count + bytecode.bytes[at + 1]];
}

/* The table has the length of the prologue, and then that of each bytecode's machine code. */
void jl_v8_map_to_baseline(const struct jl_v8_bytecode_sizes *sizes, struct jl_piece bytecode,
                           struct jl_piece table, uint32_t code_size,
                           struct jl_v8_positions *positions)
{
    struct jl_cursor cursor = jl_cursor_over(table.bytes, table.size);
    size_t row = 0, at = 0, size = 1;
    uint64_t start = 0, length;
    if (positions->rows.count > 1 && positions->rows.items[0].start == 0)
        row++; /* the function's entry stands for the prologue */
    while (size && at < bytecode.size && jl_take_uleb(&cursor, &length) &&
           length <= code_size - start) {
        start += length;
        size = size_of_bytecode(sizes, bytecode, at);
        at += size;
        for (; row < positions->rows.count && positions->rows.items[row].start < at; row++)
            positions->rows.items[row].start = (uint32_t)start;
    }
    if (at != bytecode.size || row < positions->rows.count)
        JL_ARRAY_FREE(&positions->rows);
}

const struct jl_v8_position_row *jl_v8_position_at(const struct jl_v8_positions *positions,
                                                   uint32_t offset)
{
    size_t begun = JL_RANK(positions->rows.items, positions->rows.count, start, offset);
    return begun ? &positions->rows.items[begun - 1] : NULL;
}
