#include "runtimes/node/code.h"

void jl_v8_code_destroy(struct jl_v8_code *code)
{
    free(code->pattern);
    free((void *)code->bytes.bytes);
    JL_ARRAY_FREE(&code->positions.rows);
    JL_ARRAY_FREE(&code->inlined);
    JL_ARRAY_FREE(&code->lazy_returns);
    free(code);
}

bool jl_v8_code_may_return_to(struct jl_v8_code *code, const struct jl_cpu *cpu, uint32_t offset)
{
    if (!code->function || offset == code->last_return || offset >= code->exits_start ||
        offset > code->bytes.size)
        return true;
    if (!jl_ends_with_call(cpu, code->bytes.bytes, offset))
        return false;
    code->last_return = offset;
    return true;
}

/* When code is thrown away, each return address into it is changed to the start of an exit. */
static const struct jl_v8_position_row *row_of(const struct jl_v8_code *code, uint32_t offset,
                                               bool is_return)
{
    if (offset + is_return < code->exits_start)
        return jl_v8_position_at(&code->positions, offset);
    if (!is_return || !code->lazy_returns.count)
        return NULL;
    uint32_t exit = (offset + 1 - code->lazy_exits_start) / code->lazy_exit_size;
    return exit < code->lazy_returns.count
               ? jl_v8_position_at(&code->positions, code->lazy_returns.items[exit] - 1)
               : NULL;
}

static bool is_exact(const struct jl_v8_code *code, uint32_t offset, bool is_return)
{
    uint32_t after = offset + is_return;
    if (after >= code->exits_start)
        return row_of(code, offset, is_return);
    if (!code->is_sparse)
        return true;
    for (size_t i = 0; is_return && i < code->lazy_returns.count; i++) {
        if (code->lazy_returns.items[i] == after)
            return true;
    }
    /* With no inlined call and no line, there is nothing that could be wrong. */
    return !code->has_inlining && !code->has_lines;
}

void jl_v8_code_places(const struct jl_v8_code *code, uint32_t offset, bool is_return,
                       struct jl_frame_description *description)
{
    struct jl_source_place *places = description->places;
    const struct jl_v8_position_row *row = row_of(code, offset, is_return);
    struct jl_v8_position position = {JL_V8_NO_POSITION};
    if (row)
        position = row->position;
    else if (code->positions.rows.count && offset < code->positions.rows.items[0].start)
        position.offset = code->function->start;
    description->is_approximate = !is_exact(code, offset, is_return);

    size_t count = 0;
    while (position.inlining) {
        const struct jl_v8_inlined_call *call = position.inlining <= code->inlined.count
                                                    ? &code->inlined.items[position.inlining - 1]
                                                    : NULL;
        if (!call || count == JL_MAX_PLACES - 1) {
            position = (struct jl_v8_position){JL_V8_NO_POSITION};
            description->is_approximate = true;
            count = 0;
            break;
        }
        if (call->function)
            places[count++] = jl_v8_place(call->function, position.offset);
        else
            places[count++] = (struct jl_source_place){.function = "[inlined JavaScript function]"};
        position = call->caller;
    }
    places[count++] = jl_v8_place(code->function, position.offset);
    for (size_t i = 0; i < count / 2; i++) {
        struct jl_source_place inner = places[i];
        places[i] = places[count - 1 - i];
        places[count - 1 - i] = inner;
    }
    description->place_count = count;
}
