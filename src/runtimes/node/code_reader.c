#include "runtimes/node/code_reader.h"

#include "runtimes/node/optimised.h"

enum {
    STREAM_CODE = 8,
    KIND_MASK = 15,
    FROM_REGEXP_TO_JS_TO_WASM = 4, /* among the kinds */
    WRAPPED = 8,                   /* what a wrapper of code or of a shared points to */
    BYTECODE_LENGTH = 8,
    BYTECODE_TABLES = 16,
    BYTECODE_TABLES_END = 40,

    HEADER_ALIGNMENT = 16,
    MAX_PAGES_OF_CODE = 8,
    MAX_CODE_SIZE = 16 << 20,
    MAX_PATTERN_LENGTH = 256,
};

/* The instructions that an object holds, if it is such an object. */
static bool read_range(struct jl_v8_heap *heap, uint64_t header, uint64_t *object,
                       struct jl_range *range)
{
    const struct jl_v8_code_layout *layout = &heap->layout.code;
    if (layout->stream) {
        *object = jl_v8_field(heap, header, STREAM_CODE);
        if (jl_v8_field(heap, *object, layout->stream) != header)
            return false;
        range->start = jl_v8_field(heap, *object, layout->start);
    } else {
        *object = header;
        if (jl_v8_type(heap, header) != heap->layout.code_type)
            return false;
        range->start = header - JL_V8_OBJECT_TAG + layout->start;
    }
    uint32_t size = jl_v8_field32(heap, *object, layout->size);
    range->end = range->start + size;
    return range->start - header <= UINT8_MAX && size && size <= MAX_CODE_SIZE;
}

/* The last header in a range. The search ends where memory does. */
static uint64_t last_header_in(struct jl_v8_heap *heap, struct jl_range within,
                               struct jl_range *range)
{
    uint64_t words[128], object;
    for (uint64_t end = within.end; end > within.start;) {
        uint64_t start = (end - 1) / sizeof words * sizeof words;
        if (!jl_v8_read(heap, start, words, sizeof words))
            return 0;
        for (size_t i = (end - 1 - start) / HEADER_ALIGNMENT + 1; i--;) {
            uint64_t header = start + i * HEADER_ALIGNMENT + JL_V8_OBJECT_TAG;
            if (jl_v8_is_object(words[2 * i]) && jl_v8_is_object(words[2 * i + 1]) &&
                read_range(heap, header, &object, range))
                return header;
        }
        end = start;
    }
    return 0;
}

/* Code that does not fit a page of the heap has a longer one to itself, and is at its start. */
uint64_t jl_v8_find_header(struct jl_v8_heap *heap, uint64_t address, uint64_t *empty_end)
{
    uint64_t page = address / JL_V8_PAGE_SIZE * JL_V8_PAGE_SIZE;
    uint32_t header_size = jl_v8_cpu_for(heap->host->cpu->arch)->max_page_header_size;
    struct jl_range range;
    uint64_t header =
        last_header_in(heap, (struct jl_range){JL_MAX(page, *empty_end), address}, &range);
    for (unsigned i = 0; !header && !*empty_end && i < MAX_PAGES_OF_CODE && page; i++) {
        page -= JL_V8_PAGE_SIZE;
        header = last_header_in(heap, (struct jl_range){page, page + header_size}, &range);
    }
    if (!header || range.end <= address / JL_V8_PAGE_SIZE * JL_V8_PAGE_SIZE)
        *empty_end = JL_MAX(*empty_end, address);
    return header && jl_range_holds(range, address) ? header : 0;
}

static bool is_optimised(const struct jl_v8_code *code)
{
    return code->kind == JL_V8_MAGLEV || code->kind == JL_V8_TURBOFAN;
}

static uint64_t stamp_of(struct jl_v8_heap *heap, const struct jl_v8_code *code)
{
    uint64_t stamp = is_optimised(code) ? 0 : jl_v8_shared_stamp(heap, code->shared);
    if (code->kind == JL_V8_BYTECODE) {
        /* A dead shared can stay intact, so the tables count too. Positions may also come later. */
        for (uint64_t at = BYTECODE_TABLES; at < BYTECODE_TABLES_END; at += 8)
            stamp = jl_hash_pair(stamp, jl_v8_field(heap, code->object, at));
        return jl_hash_pair(stamp, jl_v8_bytecode_of_shared(heap, code->shared));
    }
    uint64_t object;
    struct jl_range range;
    if (!read_range(heap, code->header, &object, &range))
        return 0;
    uint64_t data = jl_v8_field(heap, object, heap->layout.code.data);
    stamp = jl_hash_pair(jl_hash_pair(stamp, range.end), jl_hash_pair(object, data));
    return jl_hash_pair(stamp, is_optimised(code) ? jl_v8_compilation_number(heap, data) : 0);
}

bool jl_v8_code_is_still_there(struct jl_v8_heap *heap, const struct jl_v8_code *code)
{
    return stamp_of(heap, code) == code->stamp;
}

static struct jl_range range_of_bytecode(struct jl_v8_heap *heap, uint64_t bytecode)
{
    uint64_t start = bytecode - JL_V8_OBJECT_TAG + heap->layout.bytecode.start;
    uint64_t length = jl_v8_field(heap, bytecode, BYTECODE_LENGTH);
    return (struct jl_range){start,
                             start + (jl_v8_is_integer(length) ? length >> 32 : (uint32_t)length)};
}

/* Finds the function and the positions of bytecode. */
static bool read_unoptimised(struct jl_v8_code_reader *reader, uint64_t bytecode,
                             struct jl_v8_suspects suspects, struct jl_v8_code *code)
{
    struct jl_v8_heap *heap = reader->heap;
    if (jl_v8_type(heap, bytecode) < 0)
        return false;
    for (size_t i = 0; !code->function && i <= JL_COUNT_OF(suspects.closures); i++) {
        code->shared = i < JL_COUNT_OF(suspects.closures)
                           ? jl_v8_field(heap, suspects.closures[i], heap->layout.closure_shared)
                           : jl_v8_find_owner(&reader->functions, heap, bytecode);
        if (jl_v8_bytecode_of_shared(heap, code->shared) == bytecode)
            code->function = jl_v8_function_at(&reader->functions, heap, code->shared);
    }
    struct jl_range range = range_of_bytecode(heap, bytecode);
    if (code->function)
        jl_v8_read_positions(heap, jl_v8_field(heap, bytecode, heap->layout.bytecode.positions),
                             range.end - range.start, &code->positions);
    return code->function;
}

static bool read_baseline(struct jl_v8_code_reader *reader, struct jl_v8_suspects suspects,
                          struct jl_v8_code *code)
{
    struct jl_v8_heap *heap = reader->heap;
    uint64_t bytecode = jl_v8_bytecode_of_baseline(heap, code->object);
    if (!read_unoptimised(reader, bytecode, suspects, code))
        return false;
    if (!reader->has_sought_sizes)
        jl_v8_find_bytecode_sizes(heap->host, &reader->sizes);
    reader->has_sought_sizes = true;
    struct jl_range range = range_of_bytecode(heap, bytecode);
    struct jl_piece bytes = jl_v8_copy(heap, range.start, range.end - range.start);
    struct jl_piece table =
        jl_v8_copy_byte_array(heap, jl_v8_field(heap, code->object, heap->layout.code.positions));
    jl_v8_map_to_baseline(&reader->sizes, bytes, table,
                          (uint32_t)(code->range.end - code->range.start), &code->positions);
    free((void *)bytes.bytes);
    free((void *)table.bytes);
    return true;
}

/* The shared of a closure that would run this code, or 0. From V8 13 both hold a table's index. */
static uint64_t owner_among(struct jl_v8_heap *heap, struct jl_v8_suspects suspects, uint64_t code)
{
    const struct jl_v8_layout *layout = &heap->layout;
    for (size_t i = 0; i < JL_COUNT_OF(suspects.closures); i++) {
        uint64_t entry = jl_v8_field(heap, suspects.closures[i], layout->closure_code);
        if (entry == code || (layout->code_index && (uint32_t)entry &&
                              (uint32_t)entry == jl_v8_field32(heap, code, layout->code_index)))
            return jl_v8_field(heap, suspects.closures[i], layout->closure_shared);
    }
    return 0;
}

static enum jl_v8_code_kind kind_of(struct jl_v8_heap *heap, uint64_t object)
{
    const struct jl_v8_layout *layout = &heap->layout;
    unsigned kind = jl_v8_field32(heap, object, layout->code.flags) & KIND_MASK;
    if (kind >= layout->kinds.baseline)
        return JL_MIN(JL_V8_BASELINE + (kind - layout->kinds.baseline), JL_V8_TURBOFAN);
    if (kind == layout->kinds.regexp + (unsigned)FROM_REGEXP_TO_JS_TO_WASM)
        return JL_V8_JS_TO_WASM;
    return kind == layout->kinds.regexp    ? JL_V8_REGEXP
           : kind == layout->kinds.builtin ? JL_V8_BUILTIN_COPY
                                           : JL_V8_STUB;
}

static struct jl_v8_code *finish(struct jl_v8_heap *heap, struct jl_v8_code *code, bool is_read)
{
    code = jl_must_copy(code, sizeof *code);
    if (!is_read) {
        jl_v8_code_destroy(code);
        return NULL;
    }
    code->stamp = stamp_of(heap, code);
    return code;
}

struct jl_v8_code *jl_v8_read_bytecode(struct jl_v8_code_reader *reader, uint64_t bytecode,
                                       struct jl_v8_suspects suspects)
{
    struct jl_v8_code code = {JL_V8_BYTECODE, range_of_bytecode(reader->heap, bytecode), bytecode,
                              bytecode, .exits_start = UINT32_MAX};
    return finish(reader->heap, &code,
                  code.range.end - code.range.start - 1 < MAX_CODE_SIZE &&
                      read_unoptimised(reader, bytecode, suspects, &code));
}

struct jl_v8_code *jl_v8_read_machine_code(struct jl_v8_code_reader *reader, uint64_t header,
                                           struct jl_v8_suspects suspects)
{
    struct jl_v8_heap *heap = reader->heap;
    struct jl_v8_code code = {.header = header, .exits_start = UINT32_MAX};
    if (!read_range(heap, header, &code.object, &code.range))
        return NULL;
    code.kind = kind_of(heap, code.object);
    code.bytes = jl_v8_copy(heap, code.range.start, code.range.end - code.range.start);
    if (is_optimised(&code) && reader->cpu->is_wiped(&code.bytes)) {
        free((void *)code.bytes.bytes);
        code.bytes = (struct jl_piece){0};
    }
    bool is_read =
        code.kind == JL_V8_BASELINE
            ? read_baseline(reader, suspects, &code)
            : !is_optimised(&code) ||
                  jl_v8_read_optimised(reader, owner_among(heap, suspects, code.object), &code);
    if (code.is_entered_in_a_loop)
        code.prologue = UINT32_MAX;
    code.is_prologue_known =
        code.function &&
        (code.is_entered_in_a_loop ||
         reader->cpu->find_prologue(&code.bytes, code.kind == JL_V8_BASELINE, &code.prologue));
    return finish(heap, &code, is_read);
}

/* The data of a regular expression has its source, and later its code for each width of text. */
static char *pattern_in_data(struct jl_v8_heap *heap, const struct jl_v8_code *code, uint64_t data)
{
    enum {
        FIRST_SOURCE = 16,
        FIRST_CODE = 32,
        LAST_CODE = 88
    };
    for (uint64_t at = FIRST_CODE; at <= LAST_CODE; at += 8) {
        uint64_t field = jl_v8_field(heap, data, at);
        if (field != code->object && jl_v8_field(heap, field, WRAPPED) != code->object)
            continue;
        char *pattern = jl_v8_text(heap, jl_v8_field(heap, data, FIRST_SOURCE), MAX_PATTERN_LENGTH);
        return pattern ? pattern
                       : jl_v8_text(heap, jl_v8_field(heap, data, FIRST_SOURCE + 8),
                                    MAX_PATTERN_LENGTH);
    }
    return NULL;
}

char *jl_v8_pattern_behind(struct jl_v8_heap *heap, const struct jl_v8_code *code, uint64_t word)
{
    enum {
        REGEXP_DATA = 24
    };
    char *pattern = pattern_in_data(heap, code, word);
    return pattern ? pattern : pattern_in_data(heap, code, jl_v8_field(heap, word, REGEXP_DATA));
}
