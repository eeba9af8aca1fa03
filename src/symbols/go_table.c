#include "symbols/go_table.h"

#include "base/arena.h"
#include "base/hash.h"
#include "support/must.h"
#include "symbols/go_module.h"

#define NO_OFFSET UINT32_MAX

enum {
    PCDATA_INLINE_INDEX = 2,
    FUNCDATA_INLINE_TREE = 3,
    FUNCTAB_ENTRY_SIZE = 8, /* the offsets of a function's entry and of its record */
    FLAG_TOP_FRAME = 1,
    MAX_NAME = 4096,
    MAX_INLINING = 256,
};

struct jl_go_table {
    const struct jl_elf *elf;
    struct jl_go_module module;
    bool has_sought_funcdata;
    struct jl_cursor funcdata; /* empty if it was not found */
    struct jl_map names;       /* by offset */
    struct jl_map sizes;       /* by a function's entry */
    struct jl_arena texts;
};

/* runtime._func. Tables of values by pc are given as offsets, and 0 stands for none. */
struct go_function {
    uint64_t entry, limit; /* the limit is the next one's entry */
    uint32_t name, frame_sizes, files, lines, inline_indexes;
    uint32_t unit, start_line, inline_tree;
    uint8_t flags;
};

/* runtime.inlinedCall */
struct inlined_call {
    uint32_t name, start_line;
    uint32_t parent_pc; /* the offset of an instruction that has the call's line */
};

/* A value, and the offsets in a function between which it holds. */
struct pc_value {
    int32_t value;
    uint64_t start, end;
};

struct jl_go_table *jl_go_table_create(const struct jl_elf *elf)
{
    struct jl_go_table table = {.elf = elf};
    return jl_go_module_find(elf, &table.module) ? jl_must_copy(&table, sizeof table) : NULL;
}

void jl_go_table_destroy(struct jl_go_table *table)
{
    if (!table)
        return;
    jl_map_deinit(&table->names);
    jl_map_deinit(&table->sizes);
    jl_arena_deinit(&table->texts);
    free(table);
}

static uint32_t number_at(struct jl_cursor cursor, uint64_t position, uint32_t otherwise)
{
    uint32_t number;
    return jl_cursor_seek(&cursor, position) && jl_take_u32(&cursor, &number) ? number : otherwise;
}

static const char *text_at(struct jl_cursor cursor, uint32_t position)
{
    const char *text;
    return jl_cursor_seek(&cursor, position) && jl_take_string(&cursor, &text) ? text : NULL;
}

static uint64_t entry_of(const struct jl_go_module *module, uint64_t index)
{
    return module->text + number_at(module->functions, index * FUNCTAB_ENTRY_SIZE, 0);
}

static bool read_function(const struct jl_go_module *module, uint64_t index,
                          struct go_function *function)
{
    *function = (struct go_function){entry_of(module, index), entry_of(module, index + 1)};
    struct jl_cursor record = module->functions;
    uint32_t pcdata_count;
    uint8_t funcdata_count;
    if (!jl_cursor_seek(&record, number_at(record, index * FUNCTAB_ENTRY_SIZE + 4, NO_OFFSET)) ||
        !jl_cursor_skip(&record, 4) || !jl_take_u32(&record, &function->name) ||
        !jl_cursor_skip(&record, 8) || !jl_take_u32(&record, &function->frame_sizes) ||
        !jl_take_u32(&record, &function->files) || !jl_take_u32(&record, &function->lines) ||
        !jl_take_u32(&record, &pcdata_count) || !jl_take_u32(&record, &function->unit) ||
        (module->has_start_lines && !jl_take_u32(&record, &function->start_line)) ||
        !jl_cursor_skip(&record, 1) || !jl_take_u8(&record, &function->flags) ||
        !jl_cursor_skip(&record, 1) || !jl_take_u8(&record, &funcdata_count))
        return false;
    uint64_t tree = record.position + 4 * ((uint64_t)pcdata_count + FUNCDATA_INLINE_TREE);
    function->inline_tree =
        funcdata_count > FUNCDATA_INLINE_TREE ? number_at(record, tree, NO_OFFSET) : NO_OFFSET;
    if (pcdata_count > PCDATA_INLINE_INDEX && function->inline_tree != NO_OFFSET)
        function->inline_indexes = number_at(record, record.position + 4 * PCDATA_INLINE_INDEX, 0);
    return true;
}

static bool find_function(const struct jl_go_module *module, uint64_t address,
                          struct go_function *function)
{
    uint64_t low = 0, high = module->function_count;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        if (entry_of(module, middle) <= address)
            low = middle;
        else
            high = middle;
    }
    return read_function(module, low, function) && function->entry <= address &&
           address < function->limit;
}

/*
 * A table is pairs of a zigzag change of the value, from -1, and a count of instruction units. If
 * it ends before the offset, this returns false with the last value that it has.
 */
static bool find_value(const struct jl_go_module *module, uint32_t table, uint64_t offset,
                       struct pc_value *found)
{
    struct jl_cursor cursor = module->pc_values;
    *found = (struct pc_value){.value = -1};
    if (!table || !jl_cursor_seek(&cursor, table))
        return false;
    for (uint64_t change, units; jl_take_uleb(&cursor, &change) && (change || !found->end) &&
                                 jl_take_uleb(&cursor, &units) && units - 1 < UINT32_MAX;) {
        found->value = (int32_t)((uint32_t)found->value + (uint32_t)(change >> 1 ^ -(change & 1)));
        found->start = found->end;
        found->end += units * module->instruction_unit;
        if (offset < found->end)
            return true;
    }
    return false;
}

static int32_t value_at(const struct jl_go_module *module, uint32_t table, uint64_t offset)
{
    struct pc_value found;
    return find_value(module, table, offset, &found) ? found.value : -1;
}

/* Go's own stack traces show the type arguments of a generic function as [...]. */
static const char *name_at(struct jl_go_table *table, uint32_t offset)
{
    const char *name = jl_map_get_pointer(&table->names, offset);
    const char *whole = name ? NULL : text_at(table->module.names, offset);
    if (!whole)
        return name;
    const char *open = strchr(whole, '['), *close = strrchr(whole, ']');
    char *shown = open && close && open < close && open - whole < MAX_NAME
                      ? jl_must_format("%.*s[...%s", (int)(open - whole), whole, close)
                      : jl_must_strdup(whole);
    name = jl_arena_string(&table->texts, shown, strnlen(shown, MAX_NAME));
    free(shown);
    JL_MUST(name && jl_map_put(&table->names, offset, (uintptr_t)name));
    return name;
}

/* The table of frame sizes ends with the code, where the padding begins. */
static uint64_t size_of(struct jl_go_table *table, const struct go_function *function)
{
    uint64_t size = jl_map_get(&table->sizes, function->entry);
    if (size)
        return size;
    struct pc_value last;
    size = function->limit - function->entry;
    if (!find_value(&table->module, function->frame_sizes, size, &last) && last.end)
        size = last.end;
    JL_MUST(jl_map_put(&table->sizes, function->entry, size));
    return size;
}

bool jl_go_symbol_at(struct jl_go_table *table, uint64_t address, struct jl_symbol *symbol)
{
    struct go_function function;
    if (!find_function(&table->module, address, &function))
        return false;
    struct jl_symbol found = {function.entry, size_of(table, &function),
                              name_at(table, function.name)};
    if (!found.name || address - found.start >= found.size)
        return false;
    *symbol = found;
    return true;
}

bool jl_go_frame_at(const struct jl_go_table *table, uint64_t address, struct jl_go_frame *frame)
{
    struct go_function function;
    struct pc_value size;
    if (!find_function(&table->module, address, &function) ||
        !find_value(&table->module, function.frame_sizes, address - function.entry, &size) ||
        size.value < 0)
        return false;
    *frame = (struct jl_go_frame){function.entry + size.start,
                                  JL_MIN(function.entry + size.end, function.limit), size.value,
                                  function.flags & FLAG_TOP_FRAME};
    return true;
}

static bool read_call(const struct jl_go_module *module, struct jl_cursor funcdata,
                      const struct go_function *function, int32_t index, struct inlined_call *call)
{
    size_t size = module->has_start_lines ? 16 : 20, before_name = module->has_start_lines ? 4 : 12;
    *call = (struct inlined_call){0};
    return index >= 0 &&
           jl_cursor_seek(&funcdata,
                          function->inline_tree + (uint64_t)index * size + before_name) &&
           jl_take_u32(&funcdata, &call->name) && jl_take_u32(&funcdata, &call->parent_pc) &&
           (!module->has_start_lines || jl_take_u32(&funcdata, &call->start_line));
}

/* A function's first inlined call must have a name, and be made by the function itself. */
static bool holds_inline_trees(const struct jl_go_module *module, struct jl_cursor funcdata)
{
    enum {
        FUNCTIONS_CHECKED = 16
    };
    size_t checked = 0;
    struct go_function function;
    for (uint64_t i = 0; i < module->function_count && checked < FUNCTIONS_CHECKED; i++) {
        if (!read_function(module, i, &function) || !function.inline_indexes)
            continue;
        struct inlined_call call;
        const char *before_name = NULL;
        if (read_call(module, funcdata, &function, 0, &call) && call.name)
            before_name = text_at(module->names, call.name - 1);
        if (!before_name || before_name[0] || call.parent_pc >= function.limit - function.entry ||
            value_at(module, function.inline_indexes, call.parent_pc) >= 0)
            return false;
        checked++;
    }
    return true;
}

static void find_funcdata(struct jl_go_table *table)
{
    table->has_sought_funcdata = true;
    for (size_t i = 0; i < JL_GO_FUNCDATA_GUESSES && !table->funcdata.size; i++) {
        struct jl_piece bytes;
        if (jl_elf_bytes_from(table->elf, table->module.funcdata_guesses[i], &bytes) &&
            holds_inline_trees(&table->module, jl_cursor_over(bytes.bytes, bytes.size)))
            table->funcdata = jl_cursor_over(bytes.bytes, bytes.size);
    }
}

static const char *file_at(const struct jl_go_module *module, const struct go_function *function,
                           uint64_t offset)
{
    int32_t file = value_at(module, function->files, offset);
    uint64_t position = 4 * ((uint64_t)function->unit + (uint32_t)file);
    return file < 0 ? NULL : text_at(module->files, number_at(module->units, position, NO_OFFSET));
}

bool jl_go_find_function(struct jl_go_table *table, const char *name, struct jl_symbol *symbol)
{
    const struct jl_go_module *module = &table->module;
    struct go_function function;
    for (uint64_t i = 0; i < module->function_count && read_function(module, i, &function); i++) {
        const char *found = text_at(module->names, function.name);
        if (!found || strcmp(found, name) != 0)
            continue;
        const char *file = file_at(module, &function, 0);
        if (!file || strcmp(file, "<autogenerated>") != 0)
            return jl_go_symbol_at(table, function.entry, symbol);
    }
    return false;
}

static uint32_t line_at(const struct jl_go_module *module, const struct go_function *function,
                        uint64_t offset)
{
    int32_t line = value_at(module, function->lines, offset);
    return (uint32_t)JL_MAX(line, 0);
}

size_t jl_go_source_at(struct jl_go_table *table, uint64_t address, struct jl_source_frame *frames,
                       size_t capacity)
{
    const struct jl_go_module *module = &table->module;
    struct go_function function;
    if (!capacity || !find_function(module, address, &function) || !function.lines)
        return 0;
    if (!table->has_sought_funcdata)
        find_funcdata(table);
    struct jl_source_frame inward[MAX_INLINING]; /* the innermost first */
    size_t depth = 0;
    for (uint64_t offset = address - function.entry;;) {
        int32_t index = value_at(module, function.inline_indexes, offset);
        struct inlined_call call = {function.name, function.start_line};
        if (depth == MAX_INLINING ||
            (index >= 0 && !read_call(module, table->funcdata, &function, index, &call)))
            return 0;
        const char *file = file_at(module, &function, offset);
        inward[depth++] = (struct jl_source_frame){.function = name_at(table, call.name),
                                                   .function_file = file,
                                                   .function_line = call.start_line,
                                                   .file = file,
                                                   .line = line_at(module, &function, offset)};
        if (index < 0)
            break;
        offset = call.parent_pc;
    }
    size_t count = JL_MIN(depth, capacity);
    for (size_t i = 0; i < count; i++)
        frames[i] = inward[depth - 1 - i];
    return count;
}
