#include "symbolize/generated.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtimes/table.h"
#include "support/must.h"
#include "symbolize/raw_names.h"
#include "symbols/jit_object.h"
#include "target/code_details.h"

enum {
    MAX_CODE_BYTES_KEPT = 1 << 20,
    MAX_INLINE_DEPTH = 256,
};

void jl_generated_names_clear(struct jl_generated_names *names)
{
    jl_map_deinit(&names->codes);
    jl_map_deinit(&names->locations);
    jl_map_deinit(&names->renamable_codes);
}

/* Adds the code with its bytes, where they can be had whole. */
static uint32_t add_code(struct jl_generated_names *names, const struct jl_space_view *view,
                         uint64_t key, struct jl_code code)
{
    struct jl_profile *profile = names->period->profile;
    unsigned char *bytes =
        !code.bytes && code.size <= MAX_CODE_BYTES_KEPT ? jl_must_alloc(code.size, 1) : NULL;
    if (bytes && jl_view_read_code(view, code.address, bytes, code.size) == code.size)
        code.bytes = bytes;
    if (!code.module)
        code.module = jl_generated_module(profile, jl_space_identity(view->space)->pid);
    uint32_t row = jl_profile_add_code(profile, code);
    JL_MUST(row && jl_map_put(&names->codes, key, row) &&
            jl_map_put(&names->renamable_codes, row, true));
    free(bytes);
    return row;
}

static void mark_compilation(struct jl_generated_names *names, const struct jl_naming *naming,
                             const struct jl_generated_code *code, uint32_t row)
{
    const struct jl_period *period = names->period;
    if (code->earliest <= period->start || code->latest == UINT64_MAX)
        return;
    /* Some runtimes write thread ids that are not, and a map has none. */
    const struct jl_thread *thread = jl_tasks_find_thread(names->tasks, code->tid);
    if (!thread || thread->space != naming->view.space)
        thread = naming->thread;
    struct jl_marker marker = {
        .time = jl_period_time(period, code->latest),
        .thread = thread ? jl_thread_row(names->task_rows, thread)
                         : jl_first_sampled_thread_row(names->task_rows, naming->view.space),
        .name = jl_profile_string(period->profile, "Compile"),
        .code = row};
    jl_profile_add_marker(period->profile, marker);
}

/* Gives a function the place that an object's DWARF has for it. */
static uint32_t placed_function(struct jl_profile *profile, uint32_t row,
                                const struct jl_source_frame *source)
{
    struct jl_function function = profile->functions.items[row];
    if (!source->function_file)
        return row;
    function.file = jl_profile_string(profile, source->function_file);
    function.line = source->function_line;
    return jl_profile_function(profile, function);
}

/* 0 if its name cannot be read. */
static uint32_t row_of_named_code(struct jl_generated_names *names, const struct jl_naming *naming,
                                  struct jl_generated_code *code)
{
    struct jl_profile *profile = names->period->profile;
    uint32_t row = (uint32_t)jl_map_get(&names->codes, code->serial);
    if (row || !jl_code_name(code))
        return row;
    struct jl_code named = {
        .address = code->address, .size = code->size, .bytes = jl_code_bytes(code)};
    jl_name_generated_code(profile, jl_code_name(code), &named);
    struct jl_source_frame source;
    if (code->object && jl_jit_object_source_at(code->object, code->address, &source, 1))
        named.function = placed_function(profile, named.function, &source);
    struct jl_module module = {.path = jl_profile_string(profile, jl_code_module(code)),
                               .kind = JL_MODULE_GENERATED};
    named.module = module.path ? jl_profile_module(profile, module) : 0;
    row = add_code(names, &naming->view, code->serial, named);
    /* Where a dump is being written, its record of the same code will follow and be marked. */
    if (code->dump || naming->view.space->generated->dumps.count == 0)
        mark_compilation(names, naming, code, row);
    return row;
}

/* The location comes with the innermost place. Each frame but the last gets that of its call. */
static uint32_t add_location_with_inlines(struct jl_profile *profile, struct jl_location location,
                                          struct jl_generated_code *code)
{
    struct jl_inlined_call calls[MAX_INLINE_DEPTH];
    struct jl_inline inlines[MAX_INLINE_DEPTH];
    location.inline_count =
        code ? (uint32_t)jl_code_inlined_at(code, location.offset, calls, MAX_INLINE_DEPTH) : 0;
    for (size_t i = location.inline_count; i-- > 0;) {
        struct jl_code callee = {0};
        jl_name_generated_code(profile, calls[i].callee, &callee);
        inlines[i] = (struct jl_inline){callee.function, location.file, location.line};
        location.line = calls[i].line;
        location.file = location.line ? jl_profile_string(profile, calls[i].file) : 0;
    }
    return jl_profile_add_location(profile, location, inlines);
}

static uint32_t add_location_in_object(struct jl_profile *profile, struct jl_location location,
                                       const struct jl_generated_code *code)
{
    struct jl_source_frame source[MAX_INLINE_DEPTH];
    struct jl_inline inlines[MAX_INLINE_DEPTH];
    uint64_t address = code->address + location.offset;
    size_t depth = jl_jit_object_source_at(code->object, address, source, MAX_INLINE_DEPTH);
    location.is_approximate = depth && jl_jit_object_is_approximate(code->object, address);
    if (depth && source[0].line) {
        location.file = jl_profile_string(profile, source[0].file);
        location.line = source[0].line;
    }
    for (size_t i = 1; i < depth; i++) {
        struct jl_code callee = {0};
        jl_name_generated_code(profile, source[i].function ? source[i].function : "[inlined]",
                               &callee);
        inlines[location.inline_count++] =
            (struct jl_inline){placed_function(profile, callee.function, &source[i]),
                               jl_profile_string(profile, source[i].file), source[i].line};
    }
    return jl_profile_add_location(profile, location, inlines);
}

static bool has_false_lines(const struct jl_profile *profile, uint32_t code_row)
{
    uint32_t spelling = profile->codes.items[code_row].spelling;
    return spelling && jl_parse_code_name(jl_profile_text(profile, spelling)).has_false_lines;
}

static uint32_t location_in(struct jl_generated_names *names, uint32_t code_row,
                            struct jl_generated_code *code, uint64_t address)
{
    struct jl_profile *profile = names->period->profile;
    struct jl_location location = {
        .code = code_row, .offset = (uint32_t)(address - profile->codes.items[code_row].address)};
    uint64_t key = (uint64_t)code_row << 32 | location.offset;
    uint32_t row = (uint32_t)jl_map_get(&names->locations, key);
    if (row)
        return row;
    const char *file;
    if (code && !has_false_lines(profile, code_row) &&
        jl_code_line_at(code, location.offset, &file, &location.line))
        location.file =
            file ? jl_profile_string(profile, file)
                 : profile->functions.items[profile->codes.items[code_row].function].file;
    row = code && code->object ? add_location_in_object(profile, location, code)
                               : add_location_with_inlines(profile, location, code);
    JL_MUST(row && jl_map_put(&names->locations, key, row));
    return row;
}

/* 0 if no map or dump names the address. */
static uint32_t named_location(struct jl_generated_names *names, struct jl_naming *naming,
                               uint64_t address)
{
    struct jl_code_match match = jl_view_generated(&naming->view, address);
    uint32_t code_row = match.code ? row_of_named_code(names, naming, match.code) : 0;
    naming->is_doubtful |= match.is_doubtful || (match.is_withdrawn && !code_row);
    naming->is_early |= code_row && match.is_early && match.code->dump;
    size_t known = names->period->profile->locations.count;
    uint32_t row = code_row ? location_in(names, code_row, match.code, address) : 0;
    if (row >= known)
        jl_stamp_generated_sources(names->stamps, naming->view.space, row);
    return row;
}

static uint32_t row_of_unnamed_code(struct jl_generated_names *names,
                                    const struct jl_space_view *view, struct jl_extent extent,
                                    bool is_mapped)
{
    struct jl_profile *profile = names->period->profile;
    uint64_t key = jl_hash_pair(jl_hash_pair(view->space->id, extent.start), extent.end);
    uint32_t row = (uint32_t)jl_map_get(&names->codes, key);
    if (row)
        return row;
    char name[40];
    snprintf(name, sizeof name, "[%s 0x%" PRIx64 "]", is_mapped ? "jit" : "unmapped", extent.start);
    struct jl_code code = {.address = extent.start,
                           .size = (uint32_t)JL_MIN(extent.end - extent.start, UINT32_MAX),
                           .tier = is_mapped ? JL_TIER_GENERATED : JL_TIER_NATIVE,
                           .flags = JL_CODE_UNNAMED};
    code.function = jl_profile_function(
        profile, (struct jl_function){.name = jl_profile_string(profile, name)});
    return add_code(names, view, key, code);
}

static struct jl_extent page_around(uint64_t address)
{
    uint64_t start = address - address % JL_CODE_PAGE_SIZE;
    return (struct jl_extent){start, start + JL_CODE_PAGE_SIZE};
}

uint32_t jl_generated_location(struct jl_generated_names *names, struct jl_naming *naming,
                               const struct jl_raw_frame *frame, const struct jl_extent *extent)
{
    uint64_t address = frame->position;
    bool is_mapped = frame->kind == JL_FRAME_GENERATED;
    naming->has_renamable = true;
    uint32_t row = named_location(names, naming, address);
    if (row)
        return row;
    naming->has_unnamed |= is_mapped;
    row = row_of_unnamed_code(names, &naming->view, extent ? *extent : page_around(address),
                              is_mapped);
    return location_in(names, row, NULL, address);
}

uint64_t jl_generated_address(const struct jl_generated_names *names, uint32_t location)
{
    const struct jl_profile *profile = names->period->profile;
    const struct jl_location *row = &profile->locations.items[location];
    return jl_map_get(&names->renamable_codes, row->code)
               ? profile->codes.items[row->code].address + row->offset
               : 0;
}

uint32_t jl_renamed_location(struct jl_generated_names *names, struct jl_naming *naming,
                             uint32_t location)
{
    const struct jl_profile *profile = names->period->profile;
    uint64_t address = jl_generated_address(names, location);
    uint32_t renamed = address ? named_location(names, naming, address) : location;
    if (renamed)
        return renamed;
    uint32_t row = profile->locations.items[location].code;
    if (!(profile->codes.items[row].flags & JL_CODE_UNNAMED) &&
        jl_view_generated(&naming->view, address).is_withdrawn) {
        row = row_of_unnamed_code(names, &naming->view, page_around(address), true);
        location = location_in(names, row, NULL, address);
    }
    const struct jl_code *code = &profile->codes.items[row];
    naming->has_unnamed |= (code->flags & JL_CODE_UNNAMED) && code->tier == JL_TIER_GENERATED;
    return location;
}
