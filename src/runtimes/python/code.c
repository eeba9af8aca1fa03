#include "runtimes/python/code.h"

#include "capture/plan_builder.h"

enum {
    WORD = 8,
    UNIT = 2,
    NAME_STAMP = 16, /* bytes: its length and hash */
    PATH_STAMP = 40, /* its end */
    MAX_HEAD_STAMP = JL_PLAN_MAX_MIXED_WORDS * WORD,
    MAX_COPIES = 1024,
    MAX_MORTAL_COUNT = 1 << 22,
    MIN_IMMORTAL_COUNT = 999000000,
    SHARED_COUNT_SHIFT = 2
};

/*
 * From 3.12 the stamp holds co_version, which is new for each code object. Before that, code that
 * is compiled and dropped in turn has all the same pointers, so what they point to must tell.
 */
static bool needs_string_stamps(const struct jl_python_layout *layout)
{
    return layout->minor < 12;
}

static uint32_t stamp_start(const struct jl_python_layout *layout)
{
    return layout->code.first_line / WORD * WORD;
}

static uint32_t stamp_size(const struct jl_python_layout *layout)
{
    return layout->code.line_table + WORD - stamp_start(layout);
}

static uint32_t path_stamp_offset(const struct jl_python_layout *layout)
{
    return jl_python_string_header(layout, true) - PATH_STAMP;
}

struct jl_python_code_plan jl_python_begin_code_plan(struct jl_plan_builder *plan)
{
    struct jl_python_code_plan state;
    state.last_file = jl_plan_new_variable(plan);
    state.last_file_stamp = jl_plan_new_variable(plan);
    jl_plan_set(plan, state.last_file, JL_PLAN_ZERO, 0);
    return state;
}

static void plan_file_stamp(const struct jl_python_layout *layout, struct jl_plan_builder *plan,
                            struct jl_python_code_plan state, uint8_t file)
{
    struct jl_plan_label done = jl_plan_new_label(plan);
    jl_plan_jump_if_equal(plan, file, state.last_file, 0, done);
    jl_plan_set(plan, state.last_file, file, 0);
    jl_plan_note(plan, file, layout->header, WORD);
    jl_plan_pick(plan, state.last_file_stamp, 0);
    jl_plan_add(plan, state.last_file_stamp, file, 0);
    jl_plan_note(plan, state.last_file_stamp, path_stamp_offset(layout), PATH_STAMP);
    jl_plan_mix(plan, state.last_file_stamp);
    jl_plan_bind(plan, done);
}

/* An object's length, its hash if it has one yet, and its first bytes. Blocks are whole words. */
static void plan_head_stamp(const struct jl_python_layout *layout, struct jl_plan_builder *plan,
                            uint8_t object, uint32_t data_offset, uint8_t stamp)
{
    uint8_t size = jl_plan_new_variable(plan);
    struct jl_plan_label fits = jl_plan_new_label(plan);
    jl_plan_load(plan, size, object, layout->header);
    jl_plan_set(plan, size, size, data_offset - layout->header + WORD - 1);
    jl_plan_and(plan, size, size, -(uint64_t)WORD);
    jl_plan_jump_if_below(plan, size, JL_PLAN_ZERO, MAX_HEAD_STAMP, fits);
    jl_plan_set(plan, size, JL_PLAN_ZERO, MAX_HEAD_STAMP);
    jl_plan_bind(plan, fits);
    jl_plan_set(plan, object, object, layout->header);
    jl_plan_note_with_tail(plan, object, 0, size);
    jl_plan_mix(plan, stamp);
}

/* The code's own stamp must be the last note. */
static void plan_string_stamps(const struct jl_python_layout *layout, struct jl_plan_builder *plan,
                               struct jl_python_code_plan state, uint8_t stamp)
{
    uint8_t name = jl_plan_new_variable(plan), qualified_name = jl_plan_new_variable(plan);
    uint8_t file = jl_plan_new_variable(plan), table = jl_plan_new_variable(plan);
    struct jl_plan_label done = jl_plan_new_label(plan);
    uint32_t start = stamp_start(layout);
    jl_plan_pick(plan, name, layout->code.name - start);
    jl_plan_pick(plan, qualified_name, layout->code.qualified_name - start);
    jl_plan_pick(plan, file, layout->code.file - start);
    jl_plan_pick(plan, table, layout->code.line_table - start);
    jl_plan_note(plan, name, layout->header, NAME_STAMP);
    jl_plan_mix(plan, stamp);
    plan_file_stamp(layout, plan, state, file);
    jl_plan_add(plan, stamp, state.last_file_stamp, 0);
    plan_head_stamp(layout, plan, table, jl_python_bytes_header(layout), stamp);
    jl_plan_jump_if_equal(plan, qualified_name, name, 0, done);
    plan_head_stamp(layout, plan, qualified_name, jl_python_string_header(layout, true), stamp);
    jl_plan_bind(plan, done);
}

static void plan_copy_slot(const struct jl_python_layout *layout, struct jl_plan_builder *plan,
                           uint8_t address, uint8_t copy_index)
{
    uint8_t slot = jl_plan_new_variable(plan);
    jl_plan_note(plan, address, layout->code.copies, WORD);
    jl_plan_pick(plan, slot, 0);
    for (unsigned factor = 1; factor < WORD; factor *= 2)
        jl_plan_add(plan, copy_index, copy_index, 0);
    jl_plan_add(plan, slot, copy_index, 0);
    jl_plan_note(plan, slot, WORD, WORD);
}

void jl_python_plan_code(const struct jl_python_layout *layout, struct jl_plan_builder *plan,
                         struct jl_python_code_plan state, uint8_t address, uint8_t copy_index)
{
    uint8_t stamp = jl_plan_new_variable(plan), part = jl_plan_new_variable(plan);
    uint8_t size = jl_plan_new_variable(plan);
    struct jl_plan_label done = jl_plan_new_label(plan);
    jl_plan_jump_if_repeated(plan, address, done);
    jl_plan_note(plan, address, stamp_start(layout), stamp_size(layout));
    jl_plan_set(plan, stamp, JL_PLAN_ZERO, 0);
    jl_plan_mix(plan, stamp);
    if (needs_string_stamps(layout))
        plan_string_stamps(layout, plan, state, stamp);
    if (layout->code.copies)
        jl_plan_add(plan, stamp, copy_index, 0);
    jl_plan_jump_if_seen(plan, stamp, done);
    if (layout->code.copies)
        plan_copy_slot(layout, plan, address, copy_index);
    jl_plan_load(plan, part, address, layout->code.qualified_name);
    jl_python_plan_string(layout, plan, part, size);
    jl_plan_load(plan, part, address, layout->code.file);
    jl_python_plan_string(layout, plan, part, size);
    jl_plan_load(plan, part, address, layout->code.line_table);
    jl_python_plan_bytes(layout, plan, part, size);
    jl_plan_bind(plan, done);
}

struct stamp {
    unsigned char code[JL_PYTHON_MAX_CODE_FIELD + WORD]; /* at their own offsets */
    uint64_t hash;
};

static bool mix_bytes(struct jl_python_memory *memory, uint64_t address, size_t size,
                      uint64_t *hash)
{
    unsigned char bytes[MAX_HEAD_STAMP];
    if (!jl_python_read(memory, address, bytes, size))
        return false;
    *hash = jl_hash_pair(*hash, jl_hash_bytes(bytes, size));
    return true;
}

static bool mix_head(struct jl_python_memory *memory, uint64_t object, uint32_t data_offset,
                     uint64_t *hash)
{
    uint32_t header = memory->layout->header;
    uint64_t size = jl_python_word(memory, object + header) + data_offset - header;
    return mix_bytes(memory, object + header,
                     JL_MIN((size + WORD - 1) / WORD * WORD, (uint64_t)MAX_HEAD_STAMP), hash);
}

static bool read_stamp(struct jl_python_code_finder *finder, uint64_t address, struct stamp *stamp)
{
    struct jl_python_memory *memory = finder->sample;
    const struct jl_python_layout *layout = memory->layout;
    uint32_t start = stamp_start(layout), size = stamp_size(layout);
    if (!jl_python_read(memory, address + start, stamp->code + start, size))
        return false;
    stamp->hash = jl_hash_pair(address, jl_hash_bytes(stamp->code + start, size));
    if (!needs_string_stamps(layout))
        return true;
    uint64_t name = jl_word_in(stamp->code, layout->code.name);
    uint64_t file = jl_word_in(stamp->code, layout->code.file);
    uint64_t qualified_name = jl_word_in(stamp->code, layout->code.qualified_name);
    uint64_t table = jl_word_in(stamp->code, layout->code.line_table);
    if (!mix_bytes(memory, name + layout->header, NAME_STAMP, &stamp->hash))
        return false;
    if (file != finder->last_file) {
        uint64_t length = jl_python_word(memory, file + layout->header), hash = length;
        if (!mix_bytes(memory, file + length + path_stamp_offset(layout), PATH_STAMP, &hash))
            return false;
        finder->last_file = file;
        finder->last_file_stamp = hash;
    }
    stamp->hash = jl_hash_pair(stamp->hash, finder->last_file_stamp);
    return mix_head(memory, table, jl_python_bytes_header(layout), &stamp->hash) &&
           (qualified_name == name ||
            mix_head(memory, qualified_name, jl_python_string_header(layout, true), &stamp->hash));
}

static bool is_still_there(const struct jl_python_code_finder *finder, uint64_t address,
                           const struct stamp *stamp)
{
    struct jl_python_memory now = {finder->sample->layout, {.host = finder->host}};
    struct stamp current;
    return read_stamp(&(struct jl_python_code_finder){.sample = &now}, address, &current) &&
           current.hash == stamp->hash;
}

void jl_python_destroy_code(struct jl_script_code *base)
{
    struct jl_python_code *code = (struct jl_python_code *)base;
    free(code->lines.ranges.items);
    free(code->copies.items);
    free(code);
}

/*
 * A freed code object keeps its stamp, while its strings give way to others. Its reference count is
 * then 0, or the allocator's link to another block.
 */
static bool is_alive(const struct jl_python_code_finder *finder, uint64_t address)
{
    struct jl_python_memory now = {finder->sample->layout, {.host = finder->host}};
    struct {
        uint32_t count;
        uint16_t overflow, flags;
        uint32_t more_flags, own_count; /* free-threaded, as is the next */
        uint64_t shared_count;
    } head;
    if (!jl_python_read(&now, address, &head, sizeof head))
        return false;
    if (now.layout->is_free_threaded)
        return head.own_count || head.shared_count >> SHARED_COUNT_SHIFT;
    return head.count && !head.overflow &&
           (head.count < MAX_MORTAL_COUNT || head.count >= MIN_IMMORTAL_COUNT);
}

static bool is_confirmed(const struct jl_python_code_finder *finder,
                         const struct jl_python_memory *memory, uint64_t address,
                         const struct stamp *stamp)
{
    return !memory->from.has_read_late ||
           (is_alive(finder, address) && is_still_there(finder, address, stamp));
}

/* A table that was too long for the sample can be gone by now. The code then has no lines. */
static void read_lines(const struct jl_python_code_finder *finder, struct jl_python_memory *memory,
                       const struct stamp *stamp, struct jl_python_code *code)
{
    const struct jl_python_layout *layout = memory->layout;
    size_t size = 0;
    unsigned char *table =
        jl_python_bytes(memory, jl_word_in(stamp->code, layout->code.line_table), &size);
    if (!table || !is_confirmed(finder, memory, code->address, stamp) ||
        !jl_python_decode_lines(layout->minor, jl_cursor_over(table, size),
                                code->base.function->line, &code->lines))
        JL_ARRAY_FREE(&code->lines.ranges);
    free(table);
}

static struct jl_python_code *read_code(struct jl_python_code_finder *finder, uint64_t address,
                                        const struct stamp *stamp)
{
    const struct jl_python_layout *layout = finder->sample->layout;
    struct jl_python_memory memory = {
        layout, {finder->sample->from.sample, finder->host, finder->sample->from.next_note}};
    uint64_t name = jl_word_in(stamp->code, layout->code.qualified_name);
    uint64_t file = jl_word_in(stamp->code, layout->code.file);
    struct jl_script_function function = {.name = jl_python_string(&memory, name)};
    function.file = jl_python_string(&memory, file);
    memcpy(&function.line, stamp->code + layout->code.first_line, sizeof function.line);
    struct jl_python_code *code = NULL;
    if (function.name && function.file && is_confirmed(finder, &memory, address, stamp))
        code = jl_must_copy(&(struct jl_python_code){.address = address}, sizeof *code);
    /* From 3.13 a frame with no place lies under an __init__, to check what that returns. */
    if (code && (name != file || function.line)) {
        code->base.function =
            jl_script_cache_function(finder->codes, function.name, function.file, function.line);
        memory.from.has_read_late = false;
        read_lines(finder, &memory, stamp, code);
    }
    free(function.name);
    free(function.file);
    return code;
}

struct jl_python_code *jl_python_find_code(struct jl_python_code_finder *finder, uint64_t address)
{
    struct stamp stamp;
    struct jl_python_code **code =
        &finder->recent[jl_hash_pair(address, 0) % JL_COUNT_OF(finder->recent)];
    if (*code && (*code)->address == address)
        return *code;
    if (!read_stamp(finder, address, &stamp))
        return NULL;
    *code = jl_script_cache_code(finder->codes, stamp.hash);
    if (!*code && (*code = read_code(finder, address, &stamp)))
        jl_script_cache_put_code(finder->codes, stamp.hash, &(*code)->base);
    return *code;
}

/* A thread's copy stays where it is, so it may also be looked up late. */
static uint32_t line_in_copy(struct jl_python_code_finder *finder, struct jl_python_code *code,
                             uint64_t position, uint32_t copy_index)
{
    uint32_t line = 0;
    for (size_t i = 0; i < code->copies.count; i++)
        if (jl_python_line_at(&code->lines, position - code->copies.items[i], &line))
            return line;
    struct jl_python_memory memory = {finder->sample->layout,
                                      {finder->sample->from.sample, finder->host}};
    uint64_t copies = jl_python_word(&memory, code->address + memory.layout->code.copies);
    uint64_t copy = jl_python_word(&memory, copies + WORD + (uint64_t)copy_index * WORD);
    if (jl_python_line_at(&code->lines, position - copy, &line) && code->copies.count < MAX_COPIES)
        JL_PUSH(&code->copies, copy);
    return line;
}

bool jl_python_find_line(struct jl_python_code_finder *finder, struct jl_python_code *code,
                         uint64_t position, uint32_t copy_index, uint32_t *line)
{
    const struct jl_python_layout *layout = finder->sample->layout;
    int64_t offset = layout->minor == 9 ? (int32_t)position
                     : layout->minor == 10
                         ? (int64_t)(int32_t)position * UNIT
                         : (int64_t)(position - code->address - layout->code.bytecode);
    *line = 0;
    if (copy_index)
        *line = line_in_copy(finder, code, position, copy_index);
    else if (offset < 0 && offset >= -UNIT) /* it has yet to begin */
        *line = code->base.function->line;
    else if (code->lines.ranges.count)
        return jl_python_line_at(&code->lines, (uint64_t)offset, line);
    return true;
}
