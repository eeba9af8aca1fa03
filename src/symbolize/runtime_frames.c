#include "symbolize/runtime_frames.h"

#include "support/must.h"
#include "symbolize/raw_names.h"

void jl_runtime_names_clear(struct jl_runtime_names *names)
{
    jl_map_deinit(&names->codes);
    jl_map_deinit(&names->locations);
    jl_originals_sweep(&names->originals);
}

void jl_runtime_names_deinit(struct jl_runtime_names *names)
{
    jl_runtime_names_clear(names);
    jl_originals_deinit(&names->originals);
}

static struct jl_inline call_at(struct jl_profile *profile, const struct jl_original_place *place)
{
    struct jl_function function = {.name = jl_profile_string(profile, place->function),
                                   .line = place->function_line};
    function.file = jl_profile_string(profile, place->function_file);
    if (!function.name)
        function.name = jl_anonymous_name(profile, function);
    uint32_t file = place->file == place->function_file ? function.file
                                                        : jl_profile_string(profile, place->file);
    return (struct jl_inline){jl_profile_function(profile, function), file, place->line};
}

static void keep_generated_position(struct jl_profile *profile, uint32_t location, size_t level,
                                    const struct jl_source_place *place)
{
    struct jl_generated_position position = {location, (uint32_t)level,
                                             jl_profile_string(profile, place->file), place->line,
                                             place->column + 1};
    JL_PUSH(&profile->generated_positions, position);
}

static uint32_t code_row(struct jl_runtime_names *names, const struct jl_address_space *space,
                         uint64_t key, const struct jl_frame_description *description,
                         uint32_t function)
{
    struct jl_profile *profile = names->period->profile;
    uint32_t row = (uint32_t)jl_map_get(&names->codes, key);
    if (row)
        return row;
    space->host->last_serial++; /* more new code may follow, so the sampler delivers soon */
    struct jl_code code = {.address = description->address,
                           .size = description->size,
                           .function = function,
                           .tier = (uint8_t)description->tier,
                           .flags = description->is_unnamed ? JL_CODE_UNNAMED : 0,
                           .bytes = description->bytes};
    code.module = jl_generated_module(profile, jl_space_identity(space)->pid);
    code.spelling = jl_profile_string(profile, description->raw_name);
    row = jl_profile_add_code(profile, code);
    JL_MUST(row && jl_map_put(&names->codes, key, row));
    return row;
}

/* Each worker has its own object for the same code, which must not show as several versions. */
static uint64_t key_of_content(const struct jl_address_space *space,
                               const struct jl_frame_description *description, uint32_t function)
{
    const char *name = description->raw_name ? description->raw_name : "";
    uint64_t key = jl_hash_pair(jl_hash_pair(space->id, description->address),
                                (uint64_t)description->size << 32 | function);
    return jl_hash_pair(key, jl_hash_bytes(name, strlen(name)));
}

static uint32_t add_location(struct jl_runtime_names *names, struct jl_runtime_set *runtimes,
                             const struct jl_space_view *view, const struct jl_raw_frame *frame,
                             uint64_t code_key)
{
    struct jl_profile *profile = names->period->profile;
    struct jl_frame_description description;
    if (!jl_runtime_set_symbolize(runtimes, view, frame, &description))
        return jl_profile_mark(profile, "gap", "code that is gone");
    if (description.gap)
        return jl_profile_mark(profile, "gap", description.gap);
    struct jl_inline calls[JL_MAX_PLACES] = {0};
    bool is_mapped[JL_MAX_PLACES];
    for (size_t i = 0; i < description.place_count; i++) {
        struct jl_original_place place =
            jl_original_place(&names->originals, view->space, &description.places[i]);
        calls[i] = call_at(profile, &place);
        is_mapped[i] = place.differs && description.places[i].line;
    }
    uint64_t twin_key = 0;
    if (view->space->host->has_workers && jl_runtimes[frame->runtime]->ops->is_divisible) {
        code_key = key_of_content(view->space, &description, calls[0].function);
        twin_key = jl_hash_pair(jl_hash_pair(code_key, frame->position),
                                jl_hash_bytes(calls, description.place_count * sizeof *calls));
        if (jl_map_get(&names->locations, twin_key))
            return (uint32_t)jl_map_get(&names->locations, twin_key);
    }
    struct jl_location location = {
        .code = code_row(names, view->space, code_key, &description, calls[0].function),
        .offset = description.offset,
        .file = calls[0].file,
        .line = calls[0].line,
        .inline_count = (uint32_t)description.place_count - 1,
        .is_approximate = description.is_approximate};
    uint32_t row = jl_profile_add_location(profile, location, calls + 1);
    for (size_t i = 0; row && i < description.place_count; i++) {
        if (!is_mapped[i])
            continue;
        keep_generated_position(profile, row, i, &description.places[i]);
        jl_stamp_original_source(names->stamps, view->space, calls[i].file,
                                 description.places[i].file);
    }
    if (row && twin_key)
        JL_MUST(jl_map_put(&names->locations, twin_key, row));
    return row;
}

uint32_t jl_runtime_location(struct jl_runtime_names *names, struct jl_runtime_set *runtimes,
                             const struct jl_space_view *view, const struct jl_raw_frame *frame)
{
    uint64_t code_key =
        jl_hash_pair(jl_runtime_set_id(runtimes), (uint64_t)frame->runtime << 32 | frame->object);
    uint64_t key = jl_hash_pair(code_key, frame->position);
    uint32_t row = (uint32_t)jl_map_get(&names->locations, key);
    if (!row) {
        row = add_location(names, runtimes, view, frame, code_key);
        JL_MUST(row && jl_map_put(&names->locations, key, row));
        jl_stamp_script_sources(names->stamps, view->space, row);
    }
    return row;
}
