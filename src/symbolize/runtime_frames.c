#include "symbolize/runtime_frames.h"

#include "support/must.h"
#include "symbolize/raw_names.h"

void jl_runtime_names_clear(struct jl_runtime_names *names)
{
    jl_map_deinit(&names->codes);
    jl_map_deinit(&names->locations);
}

static uint32_t function_row(struct jl_profile *profile, const struct jl_source_place *place)
{
    struct jl_function function = {.name = jl_profile_string(profile, place->function),
                                   .line = place->function_line};
    function.file = jl_profile_string(profile, place->file);
    if (!function.name)
        function.name = jl_anonymous_name(profile, function);
    return jl_profile_function(profile, function);
}

static uint32_t code_row(struct jl_runtime_names *names, const struct jl_address_space *space,
                         uint64_t key, const struct jl_frame_description *description)
{
    struct jl_profile *profile = names->period->profile;
    uint32_t row = (uint32_t)jl_map_get(&names->codes, key);
    if (row)
        return row;
    space->host->last_serial++; /* more new code may follow, so the sampler delivers soon */
    struct jl_code code = {.address = description->address,
                           .size = description->size,
                           .function = function_row(profile, &description->places[0]),
                           .tier = (uint8_t)description->tier,
                           .flags = description->is_unnamed ? JL_CODE_UNNAMED : 0,
                           .bytes = description->bytes};
    code.module = jl_generated_module(profile, jl_space_identity(space)->pid);
    code.spelling = jl_profile_string(profile, description->raw_name);
    row = jl_profile_add_code(profile, code);
    JL_MUST(row && jl_map_put(&names->codes, key, row));
    return row;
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
    struct jl_location location = {.code = code_row(names, view->space, code_key, &description),
                                   .offset = description.offset,
                                   .line = description.places[0].line,
                                   .inline_count = (uint32_t)description.place_count - 1,
                                   .is_approximate = description.is_approximate};
    location.file = profile->functions.items[profile->codes.items[location.code].function].file;
    struct jl_inline inlines[JL_MAX_PLACES];
    for (size_t i = 1; i < description.place_count; i++) {
        uint32_t function = function_row(profile, &description.places[i]);
        inlines[i - 1] = (struct jl_inline){function, profile->functions.items[function].file,
                                            description.places[i].line};
    }
    return jl_profile_add_location(profile, location, inlines);
}

uint32_t jl_runtime_location(struct jl_runtime_names *names, struct jl_runtime_set *runtimes,
                             const struct jl_space_view *view, const struct jl_raw_frame *frame)
{
    uint64_t code_key =
        jl_hash_pair(view->space->id, (uint64_t)frame->runtime << 32 | frame->object);
    uint64_t key = jl_hash_pair(code_key, frame->position);
    uint32_t row = (uint32_t)jl_map_get(&names->locations, key);
    if (!row) {
        row = add_location(names, runtimes, view, frame, code_key);
        JL_MUST(row && jl_map_put(&names->locations, key, row));
    }
    return row;
}
