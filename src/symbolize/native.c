#include "symbolize/native.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "runtimes/name_parser.h"
#include "runtimes/table.h"
#include "support/clock.h"
#include "support/must.h"
#include "symbolize/raw_names.h"

enum {
    MAX_INLINE_DEPTH = 64
};

/* A location that has yet to get its function and lines. */
struct undescribed {
    uint32_t location;
    const char *symbol;
};

/* The maps go by position. A binary that goes missing has other positions, so it gets a second. */
struct jl_binary_rows {
    uint32_t binary, module;
    struct jl_map codes, locations;
    JL_ARRAY(struct undescribed) undescribed;
    size_t described; /* of those, already */
};

void jl_native_names_clear(struct jl_native_names *names)
{
    for (size_t i = 0; i < names->all.count; i++) {
        struct jl_binary_rows *rows = names->all.items[i];
        jl_map_deinit(&rows->codes);
        jl_map_deinit(&rows->locations);
        JL_ARRAY_FREE(&rows->undescribed);
        free(rows);
    }
    JL_ARRAY_FREE(&names->all);
    jl_map_deinit(&names->by_binary);
}

static uint32_t module_of(struct jl_profile *profile, const struct jl_binary *binary)
{
    struct jl_build_id id = jl_binary_build_id(binary);
    char text[JL_BUILD_ID_TEXT_SIZE];
    jl_build_id_text(&id, text);
    struct jl_module module = {.path = jl_profile_string(profile, binary->path),
                               .kind = binary->is_injected ? JL_MODULE_GENERATED : JL_MODULE_FILE};
    module.build_id = jl_profile_string(profile, text);
    return jl_profile_module(profile, module);
}

static uint32_t function_of(struct jl_profile *profile, uint32_t module, const char *name,
                            const struct jl_source_frame *source)
{
    struct jl_function function = {.name = jl_profile_string(profile, name), .module = module};
    if (source) {
        function.file = jl_profile_string(profile, source->function_file);
        function.line = source->function_line;
    }
    return jl_profile_function(profile, function);
}

static uint32_t code_of_symbol(struct jl_profile *profile, struct jl_binary_rows *rows,
                               const struct jl_binary *binary, const struct jl_symbol *symbol)
{
    uint32_t row = (uint32_t)jl_map_get(&rows->codes, symbol->start);
    if (row)
        return row;
    struct jl_code code = {.address = symbol->start,
                           .size = (uint32_t)JL_MIN(symbol->size, UINT32_MAX),
                           .module = rows->module,
                           .tier = (uint8_t)jl_tier_of_symbol(symbol->name)};
    struct jl_piece segment;
    if (binary->is_injected) {
        jl_name_generated_code(profile, symbol->name, &code);
        if (jl_image_segment_at(binary->image, code.address, &segment) &&
            jl_piece_holds(&segment, code.address, code.size))
            code.bytes = segment.bytes + (code.address - segment.address);
    }
    row = jl_profile_add_code(profile, code);
    JL_MUST(row && jl_map_put(&rows->codes, code.address, row));
    return row;
}

static uint32_t code_without_symbol(struct jl_profile *profile, struct jl_binary_rows *rows,
                                    const struct jl_binary *binary, struct jl_extent extent,
                                    bool is_missing)
{
    /* The key must not be that of a symbol which starts at the same address. */
    uint64_t key = ~extent.start;
    uint32_t row = (uint32_t)jl_map_get(&rows->codes, key);
    if (row)
        return row;
    const char *file = jl_base_name(binary->path);
    file += file[0] == '[';
    int length = (int)(binary->path[0] == '[' ? strcspn(file, "]") : strlen(file));
    char *name = is_missing ? jl_must_format("[%.*s]", length, file)
                            : jl_must_format("[%.*s 0x%" PRIx64 "]", length, file, extent.start);
    struct jl_code code = {.address = extent.start,
                           .size = (uint32_t)JL_MIN(extent.end - extent.start, UINT32_MAX),
                           .function = function_of(profile, rows->module, name, NULL),
                           .module = rows->module,
                           .flags = JL_CODE_UNNAMED};
    free(name);
    row = jl_profile_add_code(profile, code);
    JL_MUST(row && jl_map_put(&rows->codes, key, row));
    return row;
}

static uint32_t add_location(struct jl_native_names *names, struct jl_binary_rows *rows,
                             struct jl_binary *binary, const struct jl_raw_frame *frame,
                             const struct jl_extent *given)
{
    struct jl_profile *profile = names->period->profile;
    struct jl_symbol symbol;
    bool is_missing = frame->kind == JL_FRAME_MISSING;
    /* A symbol's name is read from the file only once. */
    bool has_symbol = !is_missing && jl_image_symbol_at(binary->image, frame->position, &symbol) &&
                      (jl_map_get(&rows->codes, symbol.start)
                           ? binary->state == JL_BINARY_READY
                           : jl_binary_is_intact(binary, names->binaries->options.host));
    struct jl_extent extent = given ? *given : (struct jl_extent){0};
    if (!has_symbol && !given)
        jl_binary_function_bounds(binary, frame->position, &extent.start, &extent.end);
    struct jl_location location = {
        has_symbol ? code_of_symbol(profile, rows, binary, &symbol)
                   : code_without_symbol(profile, rows, binary, extent, is_missing)};
    location.offset = (uint32_t)(frame->position - profile->codes.items[location.code].address);
    uint32_t row = jl_profile_add_location(profile, location, NULL);
    JL_MUST(row && jl_map_put(&rows->locations, frame->position, row));
    if (has_symbol) {
        jl_image_prepare_source(binary->image);
        JL_PUSH(&rows->undescribed, (struct undescribed){row, symbol.name});
    }
    return row;
}

static uint64_t binary_key(const struct jl_raw_frame *frame)
{
    return (uint64_t)frame->object << 8 | frame->kind;
}

void jl_native_prefetch(const struct jl_native_names *names, const struct jl_raw_frame *frame)
{
    const struct jl_binary_rows *rows = jl_map_get_pointer(&names->by_binary, binary_key(frame));
    if (rows)
        __builtin_prefetch(jl_map_first_slot(&rows->locations, frame->position));
}

uint32_t jl_native_location(struct jl_native_names *names, const struct jl_raw_frame *frame,
                            const struct jl_extent *extent)
{
    uint64_t key = binary_key(frame);
    struct jl_binary_rows *rows = jl_map_get_pointer(&names->by_binary, key);
    uint32_t row = rows ? (uint32_t)jl_map_get(&rows->locations, frame->position) : 0;
    if (row)
        return row;
    struct jl_binary *binary = jl_binaries_get(names->binaries, frame->object);
    if (!binary) /* a wait has outlasted it */
        return jl_profile_mark(names->period->profile, "gap", "code that is gone");
    if (!rows) {
        rows = jl_must_alloc(1, sizeof *rows);
        rows->binary = binary->id;
        rows->module = module_of(names->period->profile, binary);
        JL_PUSH(&names->all, rows);
        JL_MUST(jl_map_put(&names->by_binary, key, (uintptr_t)rows));
    }
    return add_location(names, rows, binary, frame, extent);
}

/* A cold part counts as the function that it was split from. */
static uint32_t physical_function(struct jl_profile *profile, uint32_t module, const char *symbol,
                                  const struct jl_source_frame *source)
{
    bool is_generated = jl_tier_of_symbol(symbol) != JL_TIER_NATIVE;
    if (source && source->overrides_symbol && source->function &&
        (is_generated || !strchr(symbol, '.')))
        return function_of(profile, module, source->function, source);
    struct jl_span spelled =
        is_generated ? jl_parse_code_name(symbol).function : jl_span_of(symbol);
    char *name = jl_must_format("%.*s", (int)spelled.length, spelled.text);
    if (jl_ends_with(name, JL_COLD_SUFFIX))
        name[strlen(name) - strlen(JL_COLD_SUFFIX)] = '\0';
    uint32_t function = function_of(profile, module, name, source);
    free(name);
    return function;
}

static void describe(struct jl_native_names *names, struct jl_binary *binary,
                     struct undescribed waiting)
{
    struct jl_profile *profile = names->period->profile;
    struct jl_location *location = &profile->locations.items[waiting.location];
    struct jl_code *code = &profile->codes.items[location->code];
    struct jl_source_frame source[MAX_INLINE_DEPTH];
    size_t depth = binary->state == JL_BINARY_READY
                       ? jl_image_source_at(binary->image, code->address + location->offset, source,
                                            MAX_INLINE_DEPTH)
                       : 0;
    if (depth && !jl_binary_is_intact(binary, names->binaries->options.host))
        depth = 0;
    if (!code->function)
        code->function =
            physical_function(profile, code->module, waiting.symbol, depth ? source : NULL);
    if (!depth)
        return;
    location->file = jl_profile_string(profile, source[0].file);
    location->line = source[0].line;
    struct jl_inline inlines[MAX_INLINE_DEPTH];
    for (size_t i = 1; i < depth; i++) {
        struct jl_inline *call = &inlines[location->inline_count++];
        call->function =
            function_of(profile, code->module,
                        source[i].function ? source[i].function : "[inlined]", &source[i]);
        call->file = jl_profile_string(profile, source[i].file);
        call->line = source[i].line;
    }
    JL_MUST(jl_profile_add_inlines(profile, location, inlines));
    jl_stamp_native_sources(names->stamps, binary, waiting.location);
}

static bool describe_rows(struct jl_native_names *names, struct jl_binary_rows *rows,
                          uint64_t deadline)
{
    /* A binary that was read lasts until the period ends. */
    struct jl_binary *binary = jl_binaries_get(names->binaries, rows->binary);
    if (deadline && jl_image_is_loading(binary->image))
        return false;
    jl_binary_is_intact(binary, names->binaries->options.host);
    while (rows->described < rows->undescribed.count) {
        if (deadline && jl_now() >= deadline)
            return false;
        describe(names, binary, rows->undescribed.items[rows->described++]);
    }
    rows->described = rows->undescribed.count = 0;
    return true;
}

bool jl_native_names_describe(struct jl_native_names *names, uint64_t deadline)
{
    bool is_done = true;
    for (size_t i = 0; i < names->all.count; i++)
        if (names->all.items[i]->undescribed.count)
            is_done &= describe_rows(names, names->all.items[i], deadline);
    return is_done;
}
