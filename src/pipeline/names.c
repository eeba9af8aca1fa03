/* Locations in generated code, and the choice between those and a binary's. */
#include "pipeline/names.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "pipeline/guide.h"
#include "pipeline/inference.h"
#include "pipeline/runtime_frames.h"
#include "pipeline/tasks.h"
#include "runtimes/table.h"
#include "support/must.h"
#include "symbols/demangle.h"
#include "target/code_details.h"

enum {
    MOST_CODE_BYTES_KEPT = 1 << 20
};

uint32_t jl_generated_module(struct jl_moment *moment)
{
    struct jl_space *space = moment->space;
    struct jl_profile *profile = moment->pipeline->profile;
    if (!space->generated_module) {
        char path[64];
        snprintf(path, sizeof path, "[jit %u]", jl_process_identity(&space->process)->pid);
        struct jl_module module = {.path = jl_profile_string(profile, path),
                                   .kind = JL_MODULE_GENERATED};
        space->generated_module = jl_profile_module(profile, module);
    }
    return space->generated_module;
}

/* Anonymous functions are told apart by their place. */
static uint32_t anonymous_name(struct jl_profile *profile, struct jl_function function)
{
    char *text = jl_must_format(
        "(anonymous) %s:%u", jl_base_name(jl_profile_text(profile, function.file)), function.line);
    uint32_t name = jl_profile_string(profile, function.file ? text : "(anonymous)");
    free(text);
    return name;
}

void jl_name_generated_code(struct jl_profile *profile, const char *spelling, struct jl_code *code)
{
    struct jl_arena scratch = {0};
    bool is_mangled = jl_starts_with(spelling, "_Z") || jl_starts_with(spelling, "_R");
    const char *demangled = is_mangled ? jl_readable_name(&scratch, spelling, "") : NULL;
    struct jl_code_name name = jl_parse_code_name(demangled ? demangled : spelling);
    struct jl_function function = {
        .name = jl_profile_substring(profile, name.function.text, name.function.length),
        .line = name.line};
    function.file = jl_profile_substring(profile, name.file.text, name.file.length);
    if (!function.name)
        function.name = anonymous_name(profile, function);
    code->function = jl_profile_function(profile, function);
    code->spelling = jl_profile_string(profile, spelling);
    if (code->spelling == function.name)
        code->spelling = 0;
    code->tier = (uint8_t)name.tier;
    jl_arena_deinit(&scratch);
}

/* Adds the code with its bytes, where they can be had whole. */
static uint32_t add_generated_code(struct jl_moment *moment, struct jl_code code,
                                   const unsigned char *dumped_bytes)
{
    struct jl_pipeline *pipeline = moment->pipeline;
    unsigned char *bytes =
        !dumped_bytes && code.size <= MOST_CODE_BYTES_KEPT ? jl_must_alloc(code.size, 1) : NULL;
    bool is_read =
        bytes && jl_moment_read_code(moment, code.address, bytes, code.size) == code.size;
    code.bytes = dumped_bytes ? dumped_bytes : is_read ? bytes : NULL;
    code.module = code.module ? code.module : jl_generated_module(moment);
    uint32_t row = jl_profile_add_code(pipeline->profile, code);
    JL_MUST(row && jl_map_put(&pipeline->renamable_codes, row, true));
    free(bytes);
    return row;
}

static void mark_compilation(struct jl_moment *moment, const struct jl_generated_code *code,
                             uint32_t row)
{
    struct jl_pipeline *pipeline = moment->pipeline;
    if (code->earliest <= pipeline->start_time || code->latest == UINT64_MAX)
        return;
    /* Some runtimes write thread ids that are not, and a map has none. */
    struct jl_thread *thread = jl_map_get_pointer(&pipeline->threads_by_tid, code->tid);
    if (!thread || thread->space != moment->space)
        thread = moment->thread;
    uint32_t thread_row =
        thread ? jl_thread_row(pipeline, thread) : moment->space->first_thread_row;
    struct jl_marker marker = {.time = jl_profile_time(pipeline, code->latest),
                               .thread = thread_row,
                               .name = jl_profile_string(pipeline->profile, "Compile"),
                               .code = row};
    jl_profile_add_marker(pipeline->profile, marker);
}

static uint32_t row_of_named_code(struct jl_moment *moment, struct jl_generated_code *code)
{
    struct jl_pipeline *pipeline = moment->pipeline;
    uint32_t row = (uint32_t)jl_map_get(&pipeline->generated_codes, code->serial);
    if (row || !jl_code_name(code))
        return row;
    struct jl_code named = {.address = code->address, .size = code->size};
    jl_name_generated_code(pipeline->profile, jl_code_name(code), &named);
    struct jl_module module = {.path = jl_profile_string(pipeline->profile, jl_code_module(code)),
                               .kind = JL_MODULE_GENERATED};
    named.module = module.path ? jl_profile_module(pipeline->profile, module) : 0;
    row = add_generated_code(moment, named, jl_code_bytes(code));
    JL_MUST(jl_map_put(&pipeline->generated_codes, code->serial, row));
    /* Where a dump is being written, its record of the same code will follow and be marked. */
    if (code->dump || moment->space->process.generated->dumps.count == 0)
        mark_compilation(moment, code, row);
    return row;
}

/* The location comes with the innermost place. Each frame but the last gets that of its call. */
static uint32_t add_location_with_inlines(struct jl_profile *profile, struct jl_location location,
                                          struct jl_generated_code *code)
{
    enum {
        DEEPEST = 256
    };
    struct jl_inlined_call calls[DEEPEST];
    struct jl_inline inlines[DEEPEST];
    location.inline_count =
        code ? (uint32_t)jl_code_inlined_at(code, location.offset, calls, DEEPEST) : 0;
    for (size_t i = location.inline_count; i-- > 0;) {
        struct jl_code callee = {0};
        jl_name_generated_code(profile, calls[i].callee, &callee);
        inlines[i] = (struct jl_inline){callee.function, location.file, location.line};
        location.line = calls[i].line;
        location.file = location.line ? jl_profile_string(profile, calls[i].file) : 0;
    }
    return jl_profile_add_location(profile, location, inlines);
}

static bool has_false_lines(const struct jl_profile *profile, uint32_t code_row)
{
    uint32_t spelling = profile->codes.items[code_row].spelling;
    return spelling && jl_parse_code_name(jl_profile_text(profile, spelling)).has_false_lines;
}

static uint32_t location_in(struct jl_pipeline *pipeline, uint32_t code_row,
                            struct jl_generated_code *code, uint64_t address)
{
    struct jl_profile *profile = pipeline->profile;
    struct jl_location location = {
        .code = code_row, .offset = (uint32_t)(address - profile->codes.items[code_row].address)};
    uint64_t key = (uint64_t)code_row << 32 | location.offset;
    uint32_t row = (uint32_t)jl_map_get(&pipeline->generated_locations, key);
    if (row)
        return row;
    const char *file;
    if (code && !has_false_lines(profile, code_row) &&
        jl_code_line_at(code, location.offset, &file, &location.line))
        location.file =
            file ? jl_profile_string(profile, file)
                 : profile->functions.items[profile->codes.items[code_row].function].file;
    row = add_location_with_inlines(profile, location, code);
    JL_MUST(row && jl_map_put(&pipeline->generated_locations, key, row));
    return row;
}

uint32_t jl_generated_location(struct jl_moment *moment, struct jl_code_match match,
                               uint64_t address)
{
    uint32_t code_row = match.code ? row_of_named_code(moment, match.code) : 0;
    return code_row ? location_in(moment->pipeline, code_row, match.code, address) : 0;
}

static uint32_t unnamed_location(struct jl_moment *moment, uint64_t address, bool is_mapped)
{
    struct jl_profile *profile = moment->pipeline->profile;
    uint64_t start = address / JL_CODE_PAGE_SIZE * JL_CODE_PAGE_SIZE,
             end = start + JL_CODE_PAGE_SIZE;
    if (is_mapped)
        jl_infer_bounds(moment, address, &start, &end);
    uint64_t key = jl_hash_pair(start, end);
    uint32_t row = (uint32_t)jl_map_get(&moment->space->unnamed_codes, key);
    if (!row) {
        char name[40];
        snprintf(name, sizeof name, "[%s 0x%" PRIx64 "]", is_mapped ? "jit" : "unmapped", start);
        struct jl_code code = {.address = start,
                               .size = (uint32_t)JL_MIN(end - start, UINT32_MAX),
                               .tier = is_mapped ? JL_TIER_GENERATED : JL_TIER_NATIVE,
                               .flags = JL_CODE_UNNAMED};
        code.function = jl_profile_function(
            profile, (struct jl_function){.name = jl_profile_string(profile, name)});
        row = add_generated_code(moment, code, NULL);
        JL_MUST(jl_map_put(&moment->space->unnamed_codes, key, row));
    }
    return location_in(moment->pipeline, row, NULL, address);
}

uint32_t jl_frame_location(struct jl_moment *moment, const struct jl_frame *frame,
                           struct jl_naming *naming)
{
    uint32_t row = jl_runtime_location(moment, frame, naming);
    if (row)
        return row;
    uint64_t address = jl_pc_for_lookup(frame->pc);
    struct jl_place place = jl_moment_place(moment, address);
    row = place.kind == JL_PLACE_BINARY ? jl_symbol_location(moment->pipeline, &place) : 0;
    if (row)
        return row;

    /* Names from maps and dumps apply whatever backs the mapping. */
    struct jl_code_match match = jl_moment_code(moment, address);
    row = jl_generated_location(moment, match, address);
    naming->is_doubtful |= match.is_doubtful;
    naming->is_early |= row && match.is_early && match.code->dump;
    if (!row && place.binary)
        return jl_nameless_native_location(moment, &place, address);
    naming->has_renamable = true;
    naming->has_unnamed |= !row && place.kind == JL_PLACE_GENERATED;
    return row ? row : unnamed_location(moment, address, place.kind == JL_PLACE_GENERATED);
}
