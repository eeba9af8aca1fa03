#include "profile/profile.h"

#include <stdio.h>

#include "base/text.h"

/* Adds a row and gives its number. */
#define ADD_ROW(profile, table, ...)                                                        \
    (JL_ARRAY_PUSH(&(profile)->table, __VA_ARGS__) ? (uint32_t)((profile)->table.count - 1) \
                                                   : note_failure(profile))

static uint32_t note_failure(struct jl_profile *profile)
{
    profile->failed = true;
    return 0;
}

static uint32_t index_row(struct jl_profile *profile, struct jl_index *index, uint64_t hash,
                          uint32_t row)
{
    return row && jl_index_add(index, hash, row) ? row : note_failure(profile);
}

const char *jl_module_kind_name(uint32_t kind)
{
    return kind == JL_MODULE_KERNEL ? "kernel" : kind == JL_MODULE_GENERATED ? "generated" : "file";
}

struct jl_profile *jl_profile_create(void)
{
    struct jl_profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return NULL;
    if (JL_ARRAY_PUSH(&profile->strings, "") &&
        JL_ARRAY_PUSH(&profile->modules, (struct jl_module){0}) &&
        JL_ARRAY_PUSH(&profile->functions, (struct jl_function){0}) &&
        JL_ARRAY_PUSH(&profile->codes, (struct jl_code){0}) &&
        JL_ARRAY_PUSH(&profile->inlines, (struct jl_inline){0}) &&
        JL_ARRAY_PUSH(&profile->locations, (struct jl_location){0}) &&
        JL_ARRAY_PUSH(&profile->stacks, (struct jl_stack){0}) &&
        JL_ARRAY_PUSH(&profile->processes, (struct jl_profile_process){0}) &&
        JL_ARRAY_PUSH(&profile->threads, (struct jl_profile_thread){0}) &&
        JL_ARRAY_PUSH(&profile->events, (struct jl_profile_event){0}) &&
        JL_ARRAY_PUSH(&profile->notes, 0))
        return profile;
    jl_profile_destroy(profile);
    return NULL;
}

void jl_profile_destroy(struct jl_profile *profile)
{
    if (!profile)
        return;
    free(profile->strings.items);
    free(profile->modules.items);
    free(profile->functions.items);
    free(profile->codes.items);
    free(profile->inlines.items);
    free(profile->locations.items);
    free(profile->generated_positions.items);
    free(profile->source_stamps.items);
    free(profile->stacks.items);
    free(profile->processes.items);
    free(profile->threads.items);
    free(profile->events.items);
    free(profile->notes.items);
    free(profile->samples.items);
    free(profile->markers.items);
    jl_arena_deinit(&profile->arena);
    jl_index_deinit(&profile->string_index);
    jl_index_deinit(&profile->module_index);
    jl_index_deinit(&profile->function_index);
    jl_index_deinit(&profile->stack_index);
    jl_map_deinit(&profile->mark_locations);
    free(profile);
}

static uint32_t intern_clean_text(struct jl_profile *profile, const char *text, size_t length)
{
    uint64_t hash = jl_hash_bytes(text, length);
    struct jl_index_search search = jl_index_search_for(hash);
    for (uint32_t row; (row = jl_index_next(&profile->string_index, &search));) {
        const char *known = profile->strings.items[row];
        if (strncmp(known, text, length) == 0 && known[length] == '\0')
            return row;
    }
    const char *copy = jl_arena_string(&profile->arena, text, length);
    if (!copy)
        return note_failure(profile);
    return index_row(profile, &profile->string_index, hash, ADD_ROW(profile, strings, copy));
}

uint32_t jl_profile_substring(struct jl_profile *profile, const char *text, size_t length)
{
    if (length == 0)
        return 0;
    if (length <= JL_MAX_NAME_BYTES && jl_text_clean_prefix(text, length) == length)
        return intern_clean_text(profile, text, length);
    char *clean = malloc(JL_MAX_NAME_BYTES + 1);
    if (!clean)
        return note_failure(profile);
    length = jl_text_clean_copy(clean, JL_MAX_NAME_BYTES + 1, text, length);
    uint32_t row = intern_clean_text(profile, clean, length);
    free(clean);
    return row;
}

uint32_t jl_profile_string(struct jl_profile *profile, const char *text)
{
    return text ? jl_profile_substring(profile, text, strlen(text)) : 0;
}

/* Rows that are compared as bytes have only 32-bit fields, and so no padding. */
static inline uint32_t find_equal_row(const struct jl_index *index, uint64_t hash, const void *rows,
                                      const void *wanted, size_t size)
{
    struct jl_index_search search = jl_index_search_for(hash);
    uint32_t row;
    do
        row = jl_index_next(index, &search);
    while (row && memcmp((const char *)rows + row * size, wanted, size) != 0);
    return row;
}

uint32_t jl_profile_module(struct jl_profile *profile, struct jl_module module)
{
    struct jl_index *index = &profile->module_index;
    uint64_t hash = jl_hash_pair(module.path, module.build_id);
    uint32_t row = find_equal_row(index, hash, profile->modules.items, &module, sizeof module);
    return row ? row : index_row(profile, index, hash, ADD_ROW(profile, modules, module));
}

uint32_t jl_profile_function(struct jl_profile *profile, struct jl_function function)
{
    struct jl_index *index = &profile->function_index;
    uint64_t hash = jl_hash_bytes(&function, sizeof function);
    uint32_t row =
        find_equal_row(index, hash, profile->functions.items, &function, sizeof function);
    return row ? row : index_row(profile, index, hash, ADD_ROW(profile, functions, function));
}

uint32_t jl_profile_stack(struct jl_profile *profile, uint32_t caller, uint32_t location)
{
    /*
     * The new frames of a sample get consecutive rows. So the row after the caller's is tried
     * first, and a row that follows its caller needs no place in the index.
     */
    struct jl_stack stack = {caller, location};
    size_t next = (size_t)caller + 1;
    if (next >= profile->stacks.count)
        return ADD_ROW(profile, stacks, stack);
    if (memcmp(&profile->stacks.items[next], &stack, sizeof stack) == 0)
        return (uint32_t)next;
    struct jl_index *index = &profile->stack_index;
    uint64_t hash = jl_hash_word((uint64_t)caller << 32 | location);
    uint32_t row = find_equal_row(index, hash, profile->stacks.items, &stack, sizeof stack);
    return row ? row : index_row(profile, index, hash, ADD_ROW(profile, stacks, stack));
}

void jl_profile_note(struct jl_profile *profile, const char *text)
{
    uint32_t string = jl_profile_string(profile, text);
    for (size_t i = 0; i < profile->notes.count; i++) {
        if (profile->notes.items[i] == string)
            return;
    }
    (void)ADD_ROW(profile, notes, string);
}

uint32_t jl_profile_mark(struct jl_profile *profile, const char *kind, const char *reason)
{
    char text[160];
    snprintf(text, sizeof text, "[%s: %s]", kind, reason);
    uint32_t name = jl_profile_string(profile, text);
    uint32_t location = (uint32_t)jl_map_get(&profile->mark_locations, name);
    if (location)
        return location;
    struct jl_code code = {.tier = JL_TIER_MARK};
    code.function = jl_profile_function(profile, (struct jl_function){.name = name});
    struct jl_location place = {.code = jl_profile_add_code(profile, code)};
    location = ADD_ROW(profile, locations, place);
    if (!location || !jl_map_put(&profile->mark_locations, name, location))
        return note_failure(profile);
    return location;
}

uint32_t jl_profile_stack_base(struct jl_profile *profile, enum jl_ending ending)
{
    if (ending == JL_END_ROOT || ending == JL_END_ROOT_AFTER_GAP)
        return 0;
    uint32_t *base = &profile->incomplete_stacks[JL_MIN(ending, JL_END_COUNT)];
    if (!*base)
        *base = jl_profile_stack(profile, 0,
                                 jl_profile_mark(profile, "incomplete", jl_ending_name(ending)));
    return *base;
}

uint32_t jl_profile_add_code(struct jl_profile *profile, struct jl_code code)
{
    if (code.bytes) {
        code.bytes = jl_arena_copy(&profile->arena, code.bytes, code.size);
        if (!code.bytes)
            return note_failure(profile);
    }
    return ADD_ROW(profile, codes, code);
}

bool jl_profile_add_inlines(struct jl_profile *profile, struct jl_location *location,
                            const struct jl_inline *inlines)
{
    location->first_inline = location->inline_count ? (uint32_t)profile->inlines.count : 0;
    for (uint32_t i = 0; i < location->inline_count; i++) {
        if (!ADD_ROW(profile, inlines, inlines[i]))
            return false;
    }
    return true;
}

uint32_t jl_profile_add_location(struct jl_profile *profile, struct jl_location location,
                                 const struct jl_inline *inlines)
{
    return jl_profile_add_inlines(profile, &location, inlines)
               ? ADD_ROW(profile, locations, location)
               : 0;
}

uint32_t jl_profile_add_process(struct jl_profile *profile, struct jl_profile_process process)
{
    return ADD_ROW(profile, processes, process);
}

uint32_t jl_profile_add_thread(struct jl_profile *profile, struct jl_profile_thread thread)
{
    return ADD_ROW(profile, threads, thread);
}

uint16_t jl_profile_add_event(struct jl_profile *profile, const char *name, const char *unit)
{
    if (profile->events.count > UINT16_MAX)
        return (uint16_t)note_failure(profile);
    struct jl_profile_event event = {.name = jl_profile_string(profile, name)};
    event.unit = jl_profile_string(profile, unit);
    return (uint16_t)ADD_ROW(profile, events, event);
}

void jl_profile_add_sample(struct jl_profile *profile, struct jl_sample sample)
{
    (void)ADD_ROW(profile, samples, sample);
}

void jl_profile_add_marker(struct jl_profile *profile, struct jl_marker marker)
{
    (void)ADD_ROW(profile, markers, marker);
}
