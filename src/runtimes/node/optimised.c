#include "runtimes/node/optimised.h"

#include "base/cursor.h"

enum {
    WRAPPED_SHARED = 8,
    MAX_INLINED_CALLS = 1 << 12,
    MAX_EXITS = 1 << 16,
};

/* Elements of the data for deoptimising. From V8 13 one more comes before the literals. */
enum {
    DEOPT_FRAMES = 0,
    DEOPT_LITERALS = 2,
    DEOPT_LOOP_ENTRY = 3,
    DEOPT_COMPILATION = 5,
    DEOPT_SHARED = 6,
    DEOPT_INLINED = 7,
    DEOPT_EXITS_START = 8,
    DEOPT_EAGER_COUNT = 9,
    DEOPT_LAZY_COUNT = 10,
    DEOPT_FIRST_EXIT = 11,
    EXIT_FRAMES = 1,
    EXIT_RETURN = 2,
    EXIT_ELEMENTS = 3,
};

static uint64_t deopt_element(struct jl_v8_heap *heap, uint64_t data, uint64_t index)
{
    bool has_one_more = jl_v8_is_object(jl_v8_element(heap, data, DEOPT_LOOP_ENTRY));
    return jl_v8_element(heap, data, index + has_one_more);
}

static uint32_t deopt_number(struct jl_v8_heap *heap, uint64_t data, uint64_t index)
{
    return (uint32_t)jl_v8_integer(deopt_element(heap, data, index));
}

uint32_t jl_v8_compilation_number(struct jl_v8_heap *heap, uint64_t data)
{
    return deopt_number(heap, data, DEOPT_COMPILATION);
}

static uint32_t exit_number(struct jl_v8_heap *heap, uint64_t data, uint64_t exit, uint64_t element)
{
    return deopt_number(heap, data, DEOPT_FIRST_EXIT + exit * EXIT_ELEMENTS + element);
}

static void read_inlined_calls(struct jl_v8_code_reader *reader, uint64_t data,
                               struct jl_v8_code *code)
{
    struct jl_v8_heap *heap = reader->heap;
    struct {
        uint64_t position;
        int32_t literal, padding;
    } record;
    uint64_t literals = deopt_element(heap, data, DEOPT_LITERALS);
    struct jl_piece table = jl_v8_copy_byte_array(heap, deopt_element(heap, data, DEOPT_INLINED));
    for (size_t i = 0; i < JL_MIN(table.size / sizeof record, MAX_INLINED_CALLS); i++) {
        memcpy(&record, table.bytes + i * sizeof record, sizeof record);
        uint64_t shared = record.literal == -1 /* the function itself */
                              ? code->shared
                              : jl_v8_element(heap, literals, (uint32_t)record.literal) &
                                    ~(uint64_t)JL_V8_WEAK_TAG;
        JL_PUSH(&code->inlined,
                (struct jl_v8_inlined_call){jl_v8_function_at(&reader->functions, heap, shared),
                                            jl_v8_unpack_position(record.position)});
    }
    free((void *)table.bytes);
}

static bool take_number(struct jl_cursor *cursor, unsigned size, uint32_t *number)
{
    *number = 0;
    return size <= sizeof *number && jl_take_bytes(cursor, number, size);
}

/* A row has a return address, an exit's number and address, each plus one, and what to collect. */
static bool take_safepoints(struct jl_cursor table, size_t count_at, size_t rows_at,
                            struct jl_v8_code *code)
{
    uint32_t count, sizes, found = 0;
    if (!jl_cursor_seek(&table, count_at) || !jl_take_u32(&table, &count) ||
        !jl_take_u32(&table, &sizes) || !(sizes & 1) || !jl_cursor_seek(&table, rows_at))
        return false;
    unsigned registers_size = sizes >> 1 & 7, offset_size = sizes >> 4 & 7;
    for (uint32_t i = 0, offset, exit, target; i < count; i++) {
        if (!take_number(&table, offset_size, &offset) ||
            !take_number(&table, sizes >> 7 & 7, &exit) ||
            !take_number(&table, offset_size, &target) ||
            !jl_cursor_skip(&table, 1 + registers_size))
            return false;
        if (!exit)
            continue;
        uint32_t lazy = (target - 1 - code->lazy_exits_start) / code->lazy_exit_size;
        uint32_t eager_count = (code->lazy_exits_start - code->exits_start) / JL_V8_EXIT_SIZE;
        if (target - 1 !=
                code->lazy_exits_start + (exit - 1 - eager_count) * code->lazy_exit_size ||
            lazy >= code->lazy_returns.count)
            return false;
        code->lazy_returns.items[lazy] = offset;
        found++;
    }
    return found;
}

/* Maglev has them only in its table of safepoints, after the code. That has had several headers. */
static void read_maglev_returns(struct jl_v8_heap *heap, struct jl_v8_code *code)
{
    static const uint8_t headers[][2] = {{4, 16}, {0, 16}, {0, 12}, {4, 12}};
    struct jl_piece table = jl_v8_copy(
        heap, code->range.end, jl_v8_field32(heap, code->object, heap->layout.code.size + 4u));
    bool is_read = false;
    for (size_t i = 0; !is_read && i < JL_COUNT_OF(headers); i++)
        is_read = take_safepoints(jl_cursor_over(table.bytes, table.size), headers[i][0],
                                  headers[i][1], code);
    if (!is_read)
        JL_ARRAY_FREE(&code->lazy_returns);
    free((void *)table.bytes);
}

static void read_exits(struct jl_v8_code_reader *reader, uint64_t data, struct jl_v8_code *code)
{
    struct jl_v8_heap *heap = reader->heap;
    uint32_t eager_count = deopt_number(heap, data, DEOPT_EAGER_COUNT);
    uint32_t lazy_count = deopt_number(heap, data, DEOPT_LAZY_COUNT);
    if (!(eager_count || lazy_count) || eager_count > MAX_EXITS || lazy_count > MAX_EXITS)
        return;
    code->exits_start = deopt_number(heap, data, DEOPT_EXITS_START);
    code->lazy_exits_start = code->exits_start + eager_count * JL_V8_EXIT_SIZE;
    code->lazy_exit_size = reader->cpu->lazy_exit_size
                               ? reader->cpu->lazy_exit_size(&code->bytes, code->lazy_exits_start)
                               : JL_V8_EXIT_SIZE;
    for (uint64_t i = eager_count; i < eager_count + lazy_count; i++)
        JL_PUSH(&code->lazy_returns, exit_number(heap, data, i, EXIT_RETURN));
    if (code->kind == JL_V8_MAGLEV && lazy_count)
        read_maglev_returns(heap, code);
}

/* For turning the frames that exits would rebuild into positions. */
struct exits {
    struct jl_v8_code_reader *reader;
    struct jl_v8_code *code;
    uint64_t data;
    struct jl_piece frames;
    JL_ARRAY(struct source {
        uint32_t literal;
        struct jl_v8_function *function;
        struct jl_v8_positions positions;
    })
    sources;
    struct jl_map calls; /* to their numbers among the code's inlined ones */
};

static const struct source *source_of(struct exits *exits, uint32_t literal)
{
    for (size_t i = 0; i < exits->sources.count; i++) {
        if (exits->sources.items[i].literal == literal)
            return &exits->sources.items[i];
    }
    if (exits->sources.count == MAX_INLINED_CALLS)
        return NULL;
    struct jl_v8_heap *heap = exits->reader->heap;
    uint64_t shared =
        jl_v8_element(heap, deopt_element(heap, exits->data, DEOPT_LITERALS), literal) &
        ~(uint64_t)JL_V8_WEAK_TAG;
    struct source source = {literal, jl_v8_function_at(&exits->reader->functions, heap, shared)};
    uint64_t bytecode = source.function ? jl_v8_bytecode_of_shared(heap, shared) : 0;
    jl_v8_read_positions(heap, jl_v8_field(heap, bytecode, heap->layout.bytecode.positions),
                         INT32_MAX, &source.positions);
    exits->code->has_lines |= source.positions.rows.count > 0;
    JL_PUSH(&exits->sources, source);
    return &exits->sources.items[exits->sources.count - 1];
}

static uint32_t number_of_call(struct exits *exits, struct jl_v8_inlined_call call)
{
    uint64_t key =
        jl_hash_pair(call.function->key, (uint64_t)call.caller.inlining << 32 | call.caller.offset);
    if (!jl_map_get(&exits->calls, key)) {
        JL_PUSH(&exits->code->inlined, call);
        JL_MUST(jl_map_put(&exits->calls, key, exits->code->inlined.count));
    }
    return (uint32_t)jl_map_get(&exits->calls, key);
}

static bool add_exit(struct exits *exits, uint32_t exit, uint32_t start)
{
    struct jl_v8_deopt_frame frames[JL_MAX_PLACES];
    size_t count = jl_v8_decode_deopt_frames(
        &exits->reader->opcodes, exits->frames,
        exit_number(exits->reader->heap, exits->data, exit, EXIT_FRAMES), frames, JL_MAX_PLACES);
    struct jl_v8_position position = {0};
    for (size_t i = 0; i < count; i++) {
        const struct source *source = source_of(exits, frames[i].literal);
        if (!source || !source->function || (!i && source->function != exits->code->function))
            return false;
        if (i)
            position.inlining =
                number_of_call(exits, (struct jl_v8_inlined_call){source->function, position});
        const struct jl_v8_position_row *row =
            jl_v8_position_at(&source->positions, frames[i].bytecode_offset);
        position.offset = !source->positions.rows.count ? JL_V8_NO_POSITION
                          : row && frames[i].bytecode_offset != UINT32_MAX
                              ? row->position.offset
                              : source->function->start;
    }
    if (count)
        JL_PUSH(&exits->code->positions.rows, (struct jl_v8_position_row){start, position});
    return count;
}

static int compare_rows(const void *left, const void *right)
{
    const struct jl_v8_position_row *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void sort_rows(struct jl_v8_positions *positions)
{
    if (positions->rows.count)
        qsort(positions->rows.items, positions->rows.count, sizeof *positions->rows.items,
              compare_rows);
}

static bool add_exits(struct exits *exits)
{
    const struct jl_v8_code *code = exits->code;
    const struct jl_v8_cpu *cpu = exits->reader->cpu;
    uint32_t eager_count = (code->lazy_exits_start - code->exits_start) / JL_V8_EXIT_SIZE;
    for (uint32_t i = 0; i < code->lazy_returns.count; i++) {
        uint32_t call = code->lazy_returns.items[i] - 1;
        if (call < code->exits_start && !add_exit(exits, eager_count + i, call))
            return false;
    }
    struct jl_v8_branch branch;
    for (uint32_t at = 0; cpu->next_branch(&code->bytes, at, &branch); at = branch.from + 1) {
        uint32_t offset = branch.to - code->exits_start;
        if (offset / JL_V8_EXIT_SIZE < eager_count && offset % JL_V8_EXIT_SIZE == 0 &&
            !add_exit(exits, offset / JL_V8_EXIT_SIZE, branch.from))
            return false;
    }
    return true;
}

/*
 * Where the compiler kept no positions, each call and each check still has an exit, which lists the
 * frames that the interpreter would go on with. An instruction is given the nearest one's.
 */
static void read_positions_of_exits(struct jl_v8_code_reader *reader, uint64_t data,
                                    struct jl_v8_code *code)
{
    struct jl_v8_heap *heap = reader->heap;
    if (!reader->has_sought_opcodes && !heap->layout.is_newer_than_known)
        jl_v8_find_deopt_opcodes(heap->host, &reader->opcodes);
    reader->has_sought_opcodes = true;
    struct exits exits = {reader, code, data,
                          jl_v8_copy_byte_array(heap, jl_v8_element(heap, data, DEOPT_FRAMES))};
    code->is_sparse = true;
    code->has_inlining = jl_v8_array_length(heap, deopt_element(heap, data, DEOPT_INLINED)) > 0;
    if (code->exits_start != UINT32_MAX && !add_exits(&exits)) {
        JL_ARRAY_FREE(&code->positions.rows);
        JL_ARRAY_FREE(&code->lazy_returns);
    }
    sort_rows(&code->positions);
    struct jl_v8_position_row *rows = code->positions.rows.items;
    for (size_t i = code->positions.rows.count; i--;)
        rows[i].start =
            i ? rows[i].start - (rows[i].start - rows[i - 1].start) / 3 * 2 : rows[i].start / 2;
    for (size_t i = 0; i < exits.sources.count; i++)
        JL_ARRAY_FREE(&exits.sources.items[i].positions.rows);
    JL_ARRAY_FREE(&exits.sources);
    jl_map_deinit(&exits.calls);
    free((void *)exits.frames.bytes);
}

/* Slow paths, such as a write barrier's, lie after all else, and belong where they are taken. */
static void place_slow_paths(const struct jl_v8_cpu *cpu, struct jl_v8_code *code)
{
    struct jl_v8_positions *positions = &code->positions, added = {0};
    if (!positions->rows.count)
        return;
    uint32_t last = positions->rows.items[positions->rows.count - 1].start;
    struct jl_v8_branch branch;
    for (uint32_t at = 0; cpu->next_branch(&code->bytes, at, &branch) && branch.from <= last;
         at = branch.from + 1) {
        const struct jl_v8_position_row *row = jl_v8_position_at(positions, branch.from);
        uint32_t start = code->is_sparse && code->lazy_returns.count
                             ? JL_MAX(last, code->lazy_returns.items[code->lazy_returns.count - 1])
                             : last;
        if (row && branch.is_only_way && branch.to > start && branch.to < code->exits_start)
            JL_PUSH(&added.rows, (struct jl_v8_position_row){branch.to, row->position});
    }
    sort_rows(&added);
    for (size_t i = 0; i < added.rows.count; i++)
        JL_PUSH(&positions->rows, added.rows.items[i]);
    JL_ARRAY_FREE(&added.rows);
}

bool jl_v8_read_optimised(struct jl_v8_code_reader *reader, uint64_t shared,
                          struct jl_v8_code *code)
{
    struct jl_v8_heap *heap = reader->heap;
    uint64_t data = jl_v8_field(heap, code->object, heap->layout.code.data);
    code->shared = deopt_element(heap, data, DEOPT_SHARED);
    if (!jl_v8_is_shared(heap, code->shared))
        code->shared = jl_v8_field(heap, code->shared, WRAPPED_SHARED);
    /* Code that can never be deoptimised has no data, so only a closure says whose it is. */
    if (jl_v8_type(heap, data) >= 0 && !jl_v8_array_length(heap, data))
        code->shared = shared;
    code->function = jl_v8_function_at(&reader->functions, heap, code->shared);
    if (!code->function)
        return false;
    code->is_entered_in_a_loop =
        jl_v8_array_length(heap, data) && deopt_number(heap, data, DEOPT_LOOP_ENTRY) != UINT32_MAX;
    read_exits(reader, data, code);
    if (heap->layout.has_dense_positions)
        jl_v8_read_positions(heap, jl_v8_field(heap, code->object, heap->layout.code.positions),
                             code->range.end - code->range.start, &code->positions);
    if (code->positions.rows.count)
        read_inlined_calls(reader, data, code);
    else
        read_positions_of_exits(reader, data, code);
    place_slow_paths(reader->cpu, code);
    return true;
}
