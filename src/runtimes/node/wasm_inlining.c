#include "runtimes/node/wasm_inlining.h"

#include "base/cursor.h"

enum {
    MAX_FUNCTION_INDEX = 2000000
};

/* A record is a function's index, from V8 12 whether it was a tail call, and the call's position.
 */
static bool decode_calls(struct jl_wasm_inlining *inlining, struct jl_piece table, bool has_flag)
{
    struct jl_cursor cursor = jl_cursor_over(table.bytes, table.size);
    inlining->calls.count = 0;
    while (jl_cursor_left(&cursor)) {
        uint32_t index;
        uint8_t is_tail_call = 0;
        uint64_t packed;
        if (!jl_take_u32(&cursor, &index) || (has_flag && !jl_take_u8(&cursor, &is_tail_call)) ||
            !jl_take_u64(&cursor, &packed) || index >= MAX_FUNCTION_INDEX || is_tail_call > 1)
            return false;
        struct jl_v8_position position = jl_v8_unpack_position(packed);
        if (position.inlining > inlining->calls.count)
            return false;
        JL_PUSH(&inlining->calls, (struct jl_wasm_inlined_call){index, position.inlining});
    }
    return true;
}

void jl_wasm_inlining_decode(struct jl_wasm_inlining *inlining, const struct jl_v8_layout *layout,
                             struct jl_piece positions, struct jl_piece calls, uint32_t code_size)
{
    bool is_sound = decode_calls(inlining, calls, true) || decode_calls(inlining, calls, false);
    if (is_sound)
        jl_v8_decode_positions(layout, positions, code_size, &inlining->positions);
    for (size_t i = 0; i < inlining->positions.rows.count; i++)
        is_sound &= inlining->positions.rows.items[i].position.inlining <= inlining->calls.count;
    if (!is_sound)
        jl_wasm_inlining_deinit(inlining);
}

void jl_wasm_inlining_deinit(struct jl_wasm_inlining *inlining)
{
    for (size_t i = 0; i < inlining->calls.count; i++)
        free(inlining->calls.items[i].name);
    JL_ARRAY_FREE(&inlining->calls);
    JL_ARRAY_FREE(&inlining->positions.rows);
}

void jl_wasm_add_inlined_places(const struct jl_wasm_inlining *inlining, uint32_t offset,
                                struct jl_frame_description *description)
{
    const struct jl_v8_position_row *row = jl_v8_position_at(&inlining->positions, offset);
    const struct jl_wasm_inlined_call *calls = inlining->calls.items;
    size_t depth = 0;
    for (uint32_t call = row ? row->position.inlining : 0; call; call = calls[call - 1].caller)
        depth++;
    if (!depth || depth > JL_MAX_PLACES - description->place_count)
        return;
    description->place_count += depth;
    struct jl_source_place *place = &description->places[description->place_count];
    for (uint32_t call = row->position.inlining; call; call = calls[call - 1].caller)
        *--place = (struct jl_source_place){.function = calls[call - 1].name};
}
