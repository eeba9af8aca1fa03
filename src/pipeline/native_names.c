/* Locations in binaries. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "pipeline/binary_search.h"
#include "pipeline/inference.h"
#include "pipeline/names.h"
#include "runtimes/table.h"
#include "support/must.h"

enum {
    DEEPEST_INLINING = 64
};

static uint32_t module_of(struct jl_profile *profile, struct jl_binary *binary)
{
    if (binary->module)
        return binary->module;
    struct jl_build_id id = binary->build_id;
    const unsigned char *bytes;
    size_t size = binary->image ? jl_image_build_id(binary->image, &bytes) : 0;
    if (size) {
        id.size = (uint8_t)JL_MIN(size, sizeof id.bytes);
        memcpy(id.bytes, bytes, id.size);
    }
    char text[JL_BUILD_ID_TEXT_SIZE];
    jl_build_id_text(&id, text);
    struct jl_module module = {.path = jl_profile_string(profile, binary->path),
                               .kind = binary->is_injected ? JL_MODULE_GENERATED : JL_MODULE_FILE};
    module.build_id = jl_profile_string(profile, text);
    return binary->module = jl_profile_module(profile, module);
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

static uint32_t code_of_symbol(struct jl_profile *profile, struct jl_binary *binary,
                               const struct jl_symbol *symbol)
{
    uint32_t row = (uint32_t)jl_map_get(&binary->codes, symbol->start);
    if (row)
        return row;
    struct jl_code code = {.address = symbol->start,
                           .size = (uint32_t)JL_MIN(symbol->size, UINT32_MAX),
                           .module = module_of(profile, binary),
                           .tier = (uint8_t)jl_tier_of_symbol(symbol->name)};
    struct jl_piece segment;
    if (binary->is_injected) {
        jl_name_generated_code(profile, symbol->name, &code);
        if (jl_image_segment_at(binary->image, code.address, &segment) &&
            jl_piece_holds(&segment, code.address, code.size))
            code.bytes = segment.bytes + (code.address - segment.address);
    }
    row = jl_profile_add_code(profile, code);
    JL_MUST(row && jl_map_put(&binary->codes, code.address, row));
    return row;
}

static uint32_t add_location(struct jl_profile *profile, const struct jl_place *place,
                             uint32_t code)
{
    uint32_t offset = (uint32_t)(place->linked - profile->codes.items[code].address);
    uint32_t row = jl_profile_add_location(profile, (struct jl_location){code, offset}, NULL);
    JL_MUST(row && jl_map_put(&place->binary->locations, place->linked, row));
    return row;
}

uint32_t jl_symbol_location(struct jl_pipeline *pipeline, const struct jl_place *place)
{
    struct jl_profile *profile = pipeline->profile;
    struct jl_binary *binary = place->binary;
    uint32_t row = (uint32_t)jl_map_get(&binary->locations, place->linked);
    if (row)
        return profile->codes.items[profile->locations.items[row].code].flags & JL_CODE_UNNAMED
                   ? 0
                   : row;
    struct jl_symbol symbol;
    if (!jl_image_symbol_at(binary->image, place->linked, &symbol) ||
        !jl_binary_is_intact(&pipeline->binaries, binary))
        return 0;
    jl_image_prepare_source(binary->image);
    row = add_location(profile, place, code_of_symbol(profile, binary, &symbol));
    JL_PUSH(&binary->undescribed, (struct jl_undescribed){row, symbol.name});
    return row;
}

/* A cold part counts as the function that it was split from. */
static uint32_t physical_function(struct jl_profile *profile, uint32_t module, const char *symbol,
                                  const struct jl_source_frame *source)
{
    if (source && source->overrides_symbol && source->function && !strchr(symbol, '.'))
        return function_of(profile, module, source->function, source);
    char *name = jl_must_strdup(symbol);
    if (jl_ends_with(name, JL_COLD_SUFFIX))
        name[strlen(name) - strlen(JL_COLD_SUFFIX)] = '\0';
    uint32_t function = function_of(profile, module, name, source);
    free(name);
    return function;
}

static void describe(struct jl_pipeline *pipeline, struct jl_binary *binary,
                     struct jl_undescribed waiting)
{
    struct jl_profile *profile = pipeline->profile;
    struct jl_location *location = &profile->locations.items[waiting.location];
    struct jl_code *code = &profile->codes.items[location->code];
    struct jl_source_frame source[DEEPEST_INLINING];
    size_t depth = binary->state == JL_BINARY_READY
                       ? jl_image_source_at(binary->image, code->address + location->offset, source,
                                            DEEPEST_INLINING)
                       : 0;
    if (depth && !jl_binary_is_intact(&pipeline->binaries, binary))
        depth = 0;
    if (!code->function)
        code->function =
            physical_function(profile, code->module, waiting.symbol, depth ? source : NULL);
    if (!depth)
        return;
    location->file = jl_profile_string(profile, source[0].file);
    location->line = source[0].line;
    struct jl_inline inlines[DEEPEST_INLINING];
    for (size_t i = 1; i < depth; i++) {
        struct jl_inline *call = &inlines[location->inline_count++];
        call->function =
            function_of(profile, binary->module,
                        source[i].function ? source[i].function : "[inlined]", &source[i]);
        call->file = jl_profile_string(profile, source[i].file);
        call->line = source[i].line;
    }
    JL_MUST(jl_profile_add_inlines(profile, location, inlines));
}

void jl_describe_symbol_locations(struct jl_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->binaries.all.count; i++) {
        struct jl_binary *binary = pipeline->binaries.all.items[i];
        if (binary->undescribed.count)
            jl_binary_is_intact(&pipeline->binaries, binary);
        for (size_t j = 0; j < binary->undescribed.count; j++)
            describe(pipeline, binary, binary->undescribed.items[j]);
        binary->undescribed.count = 0;
    }
}

static void nameless_bounds(struct jl_moment *moment, const struct jl_place *place,
                            uint64_t address, uint64_t *start, uint64_t *end)
{
    uint64_t bias = address - place->linked;
    if (place->kind == JL_PLACE_MISSING_BINARY) {
        *start = place->mapping->start - bias;
        *end = place->mapping->end - bias;
    } else if (!jl_binary_function_bounds(place->binary, place->linked, start, end)) {
        uint64_t low, high;
        jl_infer_bounds(moment, address, &low, &high);
        *start = JL_MAX(*start, low - JL_MIN(low, bias));
        *end = JL_MIN(*end, high - bias);
    }
}

uint32_t jl_nameless_native_location(struct jl_moment *moment, const struct jl_place *place,
                                     uint64_t address)
{
    struct jl_profile *profile = moment->pipeline->profile;
    struct jl_binary *binary = place->binary;
    uint32_t row = (uint32_t)jl_map_get(&binary->locations, place->linked);
    if (row)
        return row;
    uint64_t start, end;
    nameless_bounds(moment, place, address, &start, &end);
    /* The key must not be that of a symbol which starts at the same address. */
    uint64_t key = ~start;
    struct jl_location location = {.code = (uint32_t)jl_map_get(&binary->codes, key)};
    if (!location.code) {
        const char *file = jl_base_name(binary->path);
        char *name =
            place->kind == JL_PLACE_MISSING_BINARY
                ? jl_must_format(file[0] == '[' ? "%s" : "[%s]", file)
                : jl_must_format("[%.*s 0x%" PRIx64 "]", (int)strcspn(file + (file[0] == '['), "]"),
                                 file + (file[0] == '['), start);
        struct jl_code code = {.address = start,
                               .size = (uint32_t)JL_MIN(end - start, UINT32_MAX),
                               .module = module_of(profile, binary),
                               .flags = JL_CODE_UNNAMED};
        code.function = function_of(profile, code.module, name, NULL);
        free(name);
        location.code = jl_profile_add_code(profile, code);
        JL_MUST(location.code && jl_map_put(&binary->codes, key, location.code));
    }
    return add_location(profile, place, location.code);
}
