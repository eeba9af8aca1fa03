#include "profile/firefox_shared.h"

#include "base/text.h"
#include "profile/calls.h"
#include "profile/firefox_addresses.h"

/* Cells that are not numbers. Nothing else is below -1. */
enum {
    FIREFOX_NULL = -2,
    FIREFOX_FALSE = -3,
    FIREFOX_TRUE = -4
};

enum {
    FIREFOX_MAX_COLUMNS = 10,
    FIREFOX_LIBRARY_RESOURCE = 1,
    FIREFOX_FUNCTION_IS_JS = 1, /* three columns of the function table */
    FIREFOX_FUNCTION_RESOURCE = 3,
    FIREFOX_FUNCTION_SOURCE = 4
};

static const struct firefox_layout {
    const char *name;
    size_t width;
    const char *columns[FIREFOX_MAX_COLUMNS];
} firefox_layouts[JL_FIREFOX_TABLE_COUNT] = {
    [JL_FIREFOX_STACKS] = {"stackTable", 2, {"frame", "prefix"}},
    [JL_FIREFOX_FRAMES] = {"frameTable",
                           10,
                           {"func", "address", "inlineDepth", "category", "subcategory",
                            "nativeSymbol", "line", "column", "innerWindowID", "originalLocation"}},
    [JL_FIREFOX_FUNCTIONS] = {"funcTable",
                              8,
                              {"name", "isJS", "relevantForJS", "resource", "source", "lineNumber",
                               "columnNumber", "originalLocation"}},
    [JL_FIREFOX_RESOURCES] = {"resourceTable", 4, {"name", "lib", "host", "type"}},
    [JL_FIREFOX_SYMBOLS] = {"nativeSymbols", 4, {"libIndex", "address", "name", "functionSize"}},
    [JL_FIREFOX_SOURCES] = {"sources",
                            5,
                            {"filename", "id", "startLine", "startColumn", "sourceMapURL"}},
    [JL_FIREFOX_SOURCE_LOCATIONS] = {"sourceLocationTable", 3, {"source", "line", "column"}},
};

static size_t firefox_row_count(const struct jl_firefox_shared *shared, enum jl_firefox_table table)
{
    return shared->cells[table].count / firefox_layouts[table].width;
}

static int64_t firefox_add_row(struct jl_firefox_shared *shared, enum jl_firefox_table table,
                               const int64_t *cells)
{
    size_t row = firefox_row_count(shared, table), width = firefox_layouts[table].width;
    if (JL_ARRAY_RESERVE(&shared->cells[table], width)) {
        memcpy(shared->cells[table].items + row * width, cells, width * sizeof *cells);
        shared->cells[table].count += width;
    } else {
        shared->failed = true;
    }
    return (int64_t)row;
}

#define FIREFOX_ROW(shared, table, ...) firefox_add_row(shared, table, (int64_t[]){__VA_ARGS__})

/* Returns whether the row is new. */
static bool firefox_renumber(struct jl_firefox_shared *shared, struct jl_renumbering *numbers,
                             uint32_t old, int64_t *number)
{
    bool is_new = !numbers->new_numbers[old];
    if (is_new) {
        shared->failed |= !JL_ARRAY_PUSH(&numbers->old_numbers, old);
        numbers->new_numbers[old] = (uint32_t)numbers->old_numbers.count;
    }
    *number = (int64_t)numbers->new_numbers[old] - 1;
    return is_new;
}

static int64_t firefox_optional(uint32_t value)
{
    return value ? (int64_t)value : FIREFOX_NULL;
}

int64_t jl_firefox_string(struct jl_firefox_shared *shared, uint32_t string)
{
    int64_t number;
    firefox_renumber(shared, &shared->strings, string, &number);
    return number;
}

/* A module has the same number as a library and as a resource, whose name is filled in last. */
static int64_t firefox_library(struct jl_firefox_shared *shared, uint32_t module)
{
    int64_t number = -1;
    if (shared->profile->modules.items[module].kind == JL_MODULE_GENERATED)
        module = shared->generated_module =
            shared->generated_module ? shared->generated_module : module;
    if (module && firefox_renumber(shared, &shared->modules, module, &number))
        FIREFOX_ROW(shared, JL_FIREFOX_RESOURCES, 0, number, FIREFOX_NULL,
                    FIREFOX_LIBRARY_RESOURCE);
    return number;
}

static int64_t firefox_source(struct jl_firefox_shared *shared, uint32_t file)
{
    int64_t number = FIREFOX_NULL;
    if (file && firefox_renumber(shared, &shared->files, file, &number))
        FIREFOX_ROW(shared, JL_FIREFOX_SOURCES, jl_firefox_string(shared, file), FIREFOX_NULL, 1, 1,
                    FIREFOX_NULL);
    return number;
}

static int64_t firefox_symbol(struct jl_firefox_shared *shared, uint32_t row)
{
    const struct jl_code *code = &shared->profile->codes.items[row];
    uint32_t name = shared->profile->functions.items[code->function].name;
    int64_t number = FIREFOX_NULL;
    if (shared->addresses[row] != JL_FIREFOX_NO_ADDRESS &&
        firefox_renumber(shared, &shared->codes, row, &number))
        FIREFOX_ROW(shared, JL_FIREFOX_SYMBOLS, firefox_library(shared, code->module),
                    shared->addresses[row],
                    jl_firefox_string(shared, code->spelling ? code->spelling : name),
                    firefox_optional(code->size));
    return number;
}

/* Also gives the row of the source location, which a line in another file than its own needs. */
static int64_t firefox_function(struct jl_firefox_shared *shared, struct jl_call call,
                                int64_t *elsewhere)
{
    const struct jl_function *function = &shared->profile->functions.items[call.function];
    int64_t number;
    if (firefox_renumber(shared, &shared->functions, call.function, &number))
        FIREFOX_ROW(shared, JL_FIREFOX_FUNCTIONS, jl_firefox_string(shared, function->name),
                    FIREFOX_FALSE, call.tier == JL_TIER_MARK ? FIREFOX_TRUE : FIREFOX_FALSE,
                    firefox_library(shared, function->module),
                    firefox_source(shared, function->file), firefox_optional(function->line),
                    FIREFOX_NULL, FIREFOX_NULL);
    *elsewhere = FIREFOX_NULL;
    int64_t source = firefox_source(shared, call.file);
    if (shared->failed)
        return number;
    int64_t *row = shared->cells[JL_FIREFOX_FUNCTIONS].items +
                   (size_t)number * firefox_layouts[JL_FIREFOX_FUNCTIONS].width;
    if (jl_tier_is_generated(call.tier) && call.tier != JL_TIER_STUB)
        row[FIREFOX_FUNCTION_IS_JS] = FIREFOX_TRUE;
    if (row[FIREFOX_FUNCTION_SOURCE] == FIREFOX_NULL)
        row[FIREFOX_FUNCTION_SOURCE] = source;
    else if (call.file && call.line && row[FIREFOX_FUNCTION_SOURCE] != source)
        *elsewhere = FIREFOX_ROW(shared, JL_FIREFOX_SOURCE_LOCATIONS, source, call.line, 1);
    return number;
}

/*
 * A frame's address is in the library of its function, which is the first one that the function is
 * met in. Returns whether that is this library.
 */
static bool firefox_claim_library(struct jl_firefox_shared *shared, int64_t function,
                                  int64_t library)
{
    if (shared->failed)
        return false;
    int64_t *resource = shared->cells[JL_FIREFOX_FUNCTIONS].items + FIREFOX_FUNCTION_RESOURCE +
                        (size_t)function * firefox_layouts[JL_FIREFOX_FUNCTIONS].width;
    if (*resource == -1)
        *resource = library;
    return *resource == library;
}

static void firefox_add_frames(struct jl_firefox_shared *shared, const struct jl_location *location)
{
    const struct jl_code *code = &shared->profile->codes.items[location->code];
    int64_t symbol = firefox_symbol(shared, location->code);
    int64_t address = (int64_t)shared->addresses[location->code] +
                      (location->offset < code->size ? location->offset : 0);
    for (uint32_t level = 0; level <= location->inline_count; level++) {
        struct jl_call call = jl_call_at(shared->profile, location, level);
        int64_t elsewhere, function = firefox_function(shared, call, &elsewhere);
        bool has_address =
            symbol != FIREFOX_NULL &&
            firefox_claim_library(shared, function, firefox_library(shared, code->module));
        FIREFOX_ROW(shared, JL_FIREFOX_FRAMES, function, has_address ? address : -1, level,
                    call.tier, location->is_approximate, has_address ? symbol : FIREFOX_NULL,
                    firefox_optional(call.line), FIREFOX_NULL, 0, elsewhere);
    }
}

static void firefox_add_stack(struct jl_firefox_shared *shared, uint32_t number)
{
    struct jl_stack stack = shared->profile->stacks.items[number];
    const struct jl_location *location = &shared->profile->locations.items[stack.location];
    if (!shared->first_frames[stack.location]) {
        shared->first_frames[stack.location] =
            (uint32_t)firefox_row_count(shared, JL_FIREFOX_FRAMES) + 1;
        firefox_add_frames(shared, location);
    }
    uint32_t caller = shared->stack_rows[stack.caller];
    for (uint32_t level = 0; level <= location->inline_count; level++) {
        uint32_t own = (uint32_t)firefox_row_count(shared, JL_FIREFOX_STACKS) + 1;
        FIREFOX_ROW(shared, JL_FIREFOX_STACKS, shared->first_frames[stack.location] - 1 + level,
                    caller ? (int64_t)caller - 1 : FIREFOX_NULL);
        caller = own;
    }
    shared->stack_rows[number] = caller;
}

static uint32_t *firefox_numbers(struct jl_firefox_shared *shared, size_t count)
{
    uint32_t *numbers = calloc(count, sizeof *numbers);
    shared->failed |= !numbers;
    return numbers;
}

void jl_firefox_shared_init(struct jl_firefox_shared *shared, const struct jl_profile *profile)
{
    *shared = (struct jl_firefox_shared){profile, .addresses = jl_firefox_addresses(profile)};
    shared->strings.new_numbers = firefox_numbers(shared, profile->strings.count);
    shared->files.new_numbers = firefox_numbers(shared, profile->strings.count);
    shared->modules.new_numbers = firefox_numbers(shared, profile->modules.count);
    shared->functions.new_numbers = firefox_numbers(shared, profile->functions.count);
    shared->codes.new_numbers = firefox_numbers(shared, profile->codes.count);
    shared->first_frames = firefox_numbers(shared, profile->locations.count);
    shared->stack_rows = firefox_numbers(shared, profile->stacks.count);
    bool *is_used = jl_used_stacks(profile);
    shared->failed |= !is_used || !shared->addresses;
    for (uint32_t stack = 1; is_used && stack < profile->stacks.count && !shared->failed; stack++) {
        if (is_used[stack])
            firefox_add_stack(shared, stack);
    }
    free(is_used);
}

void jl_firefox_shared_deinit(struct jl_firefox_shared *shared)
{
    struct jl_renumbering *renumberings[] = {&shared->strings, &shared->files, &shared->modules,
                                             &shared->functions, &shared->codes};
    for (size_t i = 0; i < JL_COUNT_OF(renumberings); i++) {
        free(renumberings[i]->new_numbers);
        free(renumberings[i]->old_numbers.items);
    }
    for (size_t i = 0; i < JL_FIREFOX_TABLE_COUNT; i++)
        free(shared->cells[i].items);
    free(shared->addresses);
    free(shared->first_frames);
    free(shared->stack_rows);
}

static const char *firefox_library_path(const struct jl_firefox_shared *shared, size_t library)
{
    uint32_t module = shared->modules.old_numbers.items[library];
    return module == shared->generated_module
               ? "[jit]"
               : jl_profile_text(shared->profile, shared->profile->modules.items[module].path);
}

static void firefox_write_libraries(const struct jl_firefox_shared *shared, struct jl_sink *sink)
{
    const struct jl_profile *profile = shared->profile;
    jl_sink_text(sink, "\"libs\":[");
    for (size_t i = 0; i < shared->modules.old_numbers.count; i++) {
        uint32_t module = shared->modules.old_numbers.items[i];
        uint32_t build_id = profile->modules.items[module].build_id;
        const char *path = firefox_library_path(shared, i);
        char id[JL_FIREFOX_DEBUG_ID_BYTES];
        const char *members[][2] = {
            {"name", jl_base_name(path)},
            {"path", path},
            {"debugName", jl_base_name(path)},
            {"debugPath", path},
            {"arch", jl_arch_name(profile->facts.arch)},
            {"breakpadId", jl_firefox_debug_id(profile, module, id)},
        };
        jl_sink_text(sink, i ? ",{" : "{");
        for (size_t member = 0; member < JL_COUNT_OF(members); member++) {
            jl_sink_format(sink, "\"%s\":", members[member][0]);
            jl_sink_json_string(sink, members[member][1]);
            jl_sink_char(sink, ',');
        }
        jl_sink_text(sink, build_id ? "\"codeId\":" : "\"codeId\":null");
        if (build_id)
            jl_sink_json_string(sink, jl_profile_text(profile, build_id));
        jl_sink_char(sink, '}');
    }
    jl_sink_char(sink, ']');
}

/* Leaves the table's object open. */
static void firefox_write_table(const struct jl_firefox_shared *shared, enum jl_firefox_table table,
                                struct jl_sink *sink)
{
    const struct firefox_layout *layout = &firefox_layouts[table];
    size_t rows = firefox_row_count(shared, table);
    jl_sink_format(sink, ",\n\"%s\":{\"length\":%zu", layout->name, rows);
    for (size_t column = 0; column < layout->width; column++) {
        jl_sink_format(sink, ",\"%s\":[", layout->columns[column]);
        for (size_t row = 0; row < rows; row++) {
            int64_t cell = shared->cells[table].items[row * layout->width + column];
            if (row)
                jl_sink_char(sink, ',');
            if (cell >= -1)
                jl_sink_signed(sink, cell);
            else
                jl_sink_text(sink, cell == FIREFOX_NULL   ? "null"
                                   : cell == FIREFOX_TRUE ? "true"
                                                          : "false");
        }
        jl_sink_char(sink, ']');
    }
}

static void firefox_write_source_texts(const struct jl_firefox_shared *shared,
                                       const struct jl_export_options *options,
                                       struct jl_sink *sink)
{
    jl_sink_text(sink, ",\"content\":[");
    for (size_t i = 0; i < shared->files.old_numbers.count; i++) {
        size_t length = 0;
        const char *text = NULL;
        if (options->source_text)
            text =
                options->source_text(options->context, shared->files.old_numbers.items[i], &length);
        jl_sink_text(sink, i ? "," : "");
        if (text)
            jl_sink_json_bytes(sink, text, length);
        else
            jl_sink_text(sink, "null");
    }
    jl_sink_char(sink, ']');
}

/* The libraries' short names are not strings of the profile, so they come after those that are. */
static void firefox_write_strings(struct jl_firefox_shared *shared, struct jl_sink *sink)
{
    size_t count = shared->strings.old_numbers.count;
    jl_sink_text(sink, "\"stringArray\":[");
    for (size_t i = 0; i < count; i++) {
        jl_sink_text(sink, i ? "," : "");
        jl_sink_json_string(sink,
                            jl_profile_text(shared->profile, shared->strings.old_numbers.items[i]));
    }
    size_t width = firefox_layouts[JL_FIREFOX_RESOURCES].width;
    for (size_t i = 0; i < shared->modules.old_numbers.count; i++) {
        shared->cells[JL_FIREFOX_RESOURCES].items[i * width] = (int64_t)(count + i);
        jl_sink_text(sink, count + i ? "," : "");
        /* A resource's name is shown with each of its functions, and this one would say nothing. */
        bool is_generated = shared->modules.old_numbers.items[i] == shared->generated_module;
        jl_sink_json_string(sink,
                            is_generated ? "" : jl_base_name(firefox_library_path(shared, i)));
    }
    jl_sink_char(sink, ']');
}

void jl_firefox_write_shared(struct jl_firefox_shared *shared,
                             const struct jl_export_options *options, struct jl_sink *sink)
{
    firefox_write_libraries(shared, sink);
    jl_sink_text(sink, ",\n\"shared\":{");
    firefox_write_strings(shared, sink);
    for (enum jl_firefox_table table = 0; table < JL_FIREFOX_TABLE_COUNT; table++) {
        firefox_write_table(shared, table, sink);
        if (table == JL_FIREFOX_SOURCES)
            firefox_write_source_texts(shared, options, sink);
        jl_sink_char(sink, '}');
    }
    jl_sink_char(sink, '}');
}
