#include "views/formats.h"

#include "support/must.h"

uint32_t jl_frame_number(struct jl_frame_list *frames, struct jl_call call)
{
    bool is_apart = frames->split_tiers && jl_tier_is_generated(call.tier);
    uint64_t key = (uint64_t)call.function << 9 | (uint64_t)call.is_guessed << 8 |
                   (is_apart ? call.tier : JL_TIER_COUNT);
    uint64_t number = jl_map_get(&frames->numbers, key);
    if (!number) {
        JL_PUSH(&frames->calls, call);
        number = frames->calls.count;
        JL_MUST(jl_map_put(&frames->numbers, key, number));
    }
    return (uint32_t)number;
}

void jl_frame_list_deinit(struct jl_frame_list *frames)
{
    free(frames->calls.items);
    jl_map_deinit(&frames->numbers);
}

char *jl_frame_name(const struct jl_profile *profile, struct jl_call call, bool split_tiers)
{
    const char *name = jl_function_name(profile, call.function);
    const char *suffix = call.is_guessed ? JL_GUESSED_SUFFIX : "";
    if (split_tiers && jl_tier_is_generated(call.tier))
        return jl_must_format("%s [%s]%s", name, jl_tier_name(call.tier), suffix);
    return jl_must_format("%s%s", *name ? name : "[unknown]", suffix);
}
