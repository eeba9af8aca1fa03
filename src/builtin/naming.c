#include "builtin/naming.h"

#if JL_HAS_PROFILER

#include <inttypes.h>
#include <stdio.h>

#include "base/rank.h"
#include "base/text.h"

enum {
    DEEPEST_REGISTERED_INLINING = 64
};

void jl_namer_deinit(struct jl_namer *namer)
{
    jl_map_deinit(&namer->threads);
    jl_map_deinit(&namer->unknown_pages);
    jl_map_deinit(&namer->named_codes);
    jl_map_deinit(&namer->named_lines);
}

uint32_t jl_row_of_thread(struct jl_namer *namer, uint32_t id, const char *name)
{
    struct jl_profile *profile = namer->profile;
    uint32_t row = (uint32_t)jl_map_get(&namer->threads, id);
    if (!row) {
        row = jl_profile_add_thread(profile, (struct jl_profile_thread){namer->process, id});
        profile->failed |= !row || !jl_map_put(&namer->threads, id, row);
    }
    struct jl_profile_thread *thread = &profile->threads.items[row];
    size_t length = strnlen(name, JL_THREAD_NAME_BYTES);
    if (row && length &&
        strncmp(jl_profile_text(profile, thread->name), name, JL_THREAD_NAME_BYTES) != 0)
        thread->name = jl_profile_substring(profile, name, length);
    return row;
}

static uint32_t remember_row(struct jl_profile *profile, struct jl_map *map, uint64_t key,
                             uint32_t row)
{
    profile->failed |= !row || !jl_map_put(map, key, row);
    return row;
}

static uint32_t function_named(struct jl_profile *profile, const char *name, const char *file,
                               uint32_t module)
{
    struct jl_function function = {.name = jl_profile_string(profile, name), .module = module};
    function.file = jl_profile_string(profile, file);
    return jl_profile_function(profile, function);
}

/* It has no address: one would tell a guest where the host keeps its code. */
static struct jl_code guest_code(struct jl_profile *profile, uint32_t function, const char *module,
                                 uint32_t tier)
{
    static const uint8_t tiers[] = {[JITLENS_TIER_NONE] = JL_TIER_GENERATED,
                                    [JITLENS_TIER_INTERPRETED] = JL_TIER_INTERPRETED,
                                    [JITLENS_TIER_BASELINE] = JL_TIER_BASELINE,
                                    [JITLENS_TIER_OPTIMISED] = JL_TIER_OPTIMISED,
                                    [JITLENS_TIER_STUB] = JL_TIER_STUB};
    struct jl_module row = {.path =
                                jl_profile_string(profile, module && *module ? module : "[jit]"),
                            .kind = JL_MODULE_GENERATED};
    return (struct jl_code){.function = function,
                            .module = jl_profile_module(profile, row),
                            .tier = tiers[tier < JL_COUNT_OF(tiers) ? tier : 0]};
}

static uint32_t code_of_registered(struct jl_namer *namer, struct jl_region *region)
{
    struct jl_profile *profile = namer->profile;
    const struct jitlens_function *function = region->registered->function;
    uint32_t row = (uint32_t)jl_map_get(&region->codes, 0);
    if (row)
        return row;
    struct jl_code code =
        guest_code(profile, function_named(profile, function->name, function->file, 0),
                   function->module, function->tier);
    code.size = (uint32_t)function->size;
    row = remember_row(profile, &region->codes, 0, jl_profile_add_code(profile, code));
    if (region->registered_at) {
        struct jl_marker marker = {.time = region->registered_at, .code = row};
        marker.thread = jl_row_of_thread(namer, region->registered_by, "");
        marker.name = jl_profile_string(profile, "Compile");
        if (!profile->failed)
            jl_profile_add_marker(profile, marker);
    }
    return row;
}

static const struct jitlens_line *registered_line_at(const struct jitlens_function *function,
                                                     uint32_t offset)
{
    size_t low = JL_RANK(function->lines, function->line_count, offset, offset);
    return low ? &function->lines[low - 1] : NULL;
}

static uint32_t file_of_line(struct jl_profile *profile, const struct jitlens_function *function,
                             const char *file, uint32_t line)
{
    return line ? jl_profile_string(profile, file ? file : function->file) : 0;
}

/* A line is the innermost function's. Each function around that gets the place of its call. */
static uint32_t locate_in_registered(struct jl_namer *namer, struct jl_region *region,
                                     uint32_t offset)
{
    struct jl_profile *profile = namer->profile;
    const struct jitlens_function *function = region->registered->function;
    const struct jitlens_inline *calls[DEEPEST_REGISTERED_INLINING];
    struct jl_inline inlines[DEEPEST_REGISTERED_INLINING];
    struct jl_location location = {code_of_registered(namer, region), offset};
    const struct jitlens_line *line = registered_line_at(function, offset);
    if (line) {
        location.line = line->line;
        location.file = file_of_line(profile, function, line->file, line->line);
    }
    for (size_t i = 0; i < function->inline_count && function->inlines[i].offset <= offset; i++) {
        if (offset - function->inlines[i].offset < function->inlines[i].size &&
            location.inline_count < JL_COUNT_OF(calls))
            calls[location.inline_count++] = &function->inlines[i];
    }
    for (size_t i = location.inline_count; i-- > 0;) {
        const char *file = location.file ? jl_profile_text(profile, location.file) : function->file;
        inlines[i] = (struct jl_inline){function_named(profile, calls[i]->name, file, 0),
                                        location.file, location.line};
        location.line = calls[i]->call_line;
        location.file = file_of_line(profile, function, calls[i]->call_file, location.line);
    }
    return jl_profile_add_location(profile, location, inlines);
}

static uint32_t module_of_image(struct jl_profile *profile, const struct jl_loaded_image *image)
{
    char build_id[2 * sizeof image->mark.bytes + 1] = "";
    for (size_t i = 0; image->mark.is_build_id && i < image->mark.size; i++)
        snprintf(build_id + 2 * i, 3, "%02x", image->mark.bytes[i]);
    struct jl_module module = {.path = jl_profile_string(profile, image->path)};
    module.build_id = jl_profile_string(profile, build_id);
    return jl_profile_module(profile, module);
}

/* A function with no symbol still has the bounds of its FDE, which keep its samples together. */
static struct jl_code bounds_of_nameless(const struct jl_loaded_image *image, uintptr_t address)
{
    const struct jl_cfi *cfi = &image->region.cfi;
    size_t rank = cfi->frames.size ? jl_cfi_header_rank(cfi, address) : 0;
    struct jl_fde fde;
    if (!rank || !jl_cfi_header_fde(cfi, rank - 1, &fde) || address >= fde.end)
        fde = (struct jl_fde){address, address + 1};
    return (struct jl_code){.address = fde.start - image->bias,
                            .size = (uint32_t)JL_MIN(fde.end - fde.start, UINT32_MAX),
                            .flags = JL_CODE_UNNAMED};
}

static uint32_t locate_in_image(struct jl_namer *namer, struct jl_loaded_image *image,
                                uintptr_t address)
{
    struct jl_profile *profile = namer->profile;
    uint64_t linked = address - image->bias;
    const struct jl_image_symbol *symbol = jl_image_symbol_at(image, namer->reader, linked);
    struct jl_code code = symbol
                              ? (struct jl_code){.address = symbol->address, .size = symbol->size}
                              : bounds_of_nameless(image, address);
    uint64_t key = symbol ? code.address : ~code.address;
    uint32_t row = (uint32_t)jl_map_get(&image->region.codes, key);
    if (!row) {
        char *name = symbol ? jl_image_symbol_name(image, namer->reader, symbol) : NULL;
        const char *file = jl_base_name(image->path);
        char made_up[160];
        file += *file == '[';
        snprintf(made_up, sizeof made_up, "[%.*s 0x%" PRIx64 "]",
                 (int)JL_MIN(strcspn(file, "]"), 128), file, code.address);
        code.module = module_of_image(profile, image);
        code.function = function_named(profile, name ? name : made_up, NULL, code.module);
        row = remember_row(profile, &image->region.codes, key, jl_profile_add_code(profile, code));
        free(name);
    }
    return jl_profile_add_location(
        profile, (struct jl_location){row, (uint32_t)(linked - code.address)}, NULL);
}

static uint32_t locate_in_unknown_code(struct jl_namer *namer, uintptr_t address)
{
    struct jl_profile *profile = namer->profile;
    uintptr_t page = address / JL_SMALLEST_PAGE * JL_SMALLEST_PAGE;
    uint32_t row = (uint32_t)jl_map_get(&namer->unknown_pages, page);
    if (row)
        return row;
    char name[40];
    snprintf(name, sizeof name, "[unknown 0x%" PRIxPTR "]", page);
    struct jl_code code = {.function = function_named(profile, name, NULL, 0),
                           .tier = JL_TIER_GENERATED,
                           .flags = JL_CODE_UNNAMED};
    struct jl_location location = {.code = jl_profile_add_code(profile, code)};
    return remember_row(profile, &namer->unknown_pages, page,
                        jl_profile_add_location(profile, location, NULL));
}

uint32_t jl_location_of_found(struct jl_namer *namer, struct jl_found_frame frame)
{
    struct jl_region *region = frame.region;
    if (!region)
        return frame.address ? locate_in_unknown_code(namer, frame.address)
                             : jl_profile_mark(namer->profile, "signal", "handled");
    uint32_t row = (uint32_t)jl_map_get(&region->locations, frame.address);
    if (row)
        return row;
    row = region->registered
              ? locate_in_registered(namer, region, (uint32_t)(frame.address - region->start))
              : locate_in_image(namer, (struct jl_loaded_image *)region, frame.address);
    return remember_row(namer->profile, &region->locations, frame.address, row);
}

uint32_t jl_location_of_named(struct jl_namer *namer, const struct jitlens_frame *frame)
{
    struct jl_profile *profile = namer->profile;
    struct jl_code code = guest_code(profile, function_named(profile, frame->name, frame->file, 0),
                                     frame->module, frame->tier);
    uint64_t key = (uint64_t)code.function << 32 | code.module << 3 | code.tier;
    struct jl_location location = {.code = (uint32_t)jl_map_get(&namer->named_codes, key),
                                   .line = frame->line};
    if (!location.code)
        location.code =
            remember_row(profile, &namer->named_codes, key, jl_profile_add_code(profile, code));
    key = (uint64_t)location.code << 32 | location.line;
    uint32_t row = (uint32_t)jl_map_get(&namer->named_lines, key);
    if (row)
        return row;
    location.file = location.line ? profile->functions.items[code.function].file : 0;
    return remember_row(profile, &namer->named_lines, key,
                        jl_profile_add_location(profile, location, NULL));
}

#endif
