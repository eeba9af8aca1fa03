#include "profile/calls.h"

bool *jl_used_stacks(const struct jl_profile *profile)
{
    bool *is_used = calloc(profile->stacks.count, sizeof *is_used);
    if (!is_used)
        return NULL;
    for (size_t i = 0; i < profile->samples.count; i++)
        is_used[profile->samples.items[i].stack] = true;
    for (size_t stack = profile->stacks.count; stack-- > 1;) {
        if (is_used[stack])
            is_used[profile->stacks.items[stack].caller] = true;
    }
    is_used[0] = false;
    return is_used;
}

bool *jl_approximate_stacks(const struct jl_profile *profile)
{
    bool *is_approximate = calloc(profile->stacks.count, sizeof *is_approximate);
    for (uint32_t stack = 1; is_approximate && stack < profile->stacks.count; stack++)
        is_approximate[stack] = is_approximate[profile->stacks.items[stack].caller] ||
                                jl_stack_location(profile, stack)->is_approximate;
    return is_approximate;
}

bool jl_call_tree_init(struct jl_call_tree *calls, const struct jl_profile *profile,
                       unsigned grouping)
{
    *calls = (struct jl_call_tree){.profile = profile, .grouping = grouping};
    calls->places = calloc(profile->stacks.count, sizeof *calls->places);
    return jl_tree_init(&calls->tree) && calls->places;
}

void jl_call_tree_deinit(struct jl_call_tree *calls)
{
    jl_tree_deinit(&calls->tree);
    free(calls->places);
    free(calls->unplaced.items);
    jl_map_deinit(&calls->approximate_selves);
    jl_map_deinit(&calls->approximate_totals);
}

static uint64_t grouped_call_key(const struct jl_call_tree *calls, struct jl_call call)
{
    struct jl_call_key key = {call.function, call.tier, call.is_inlined,
                              call.is_guessed && calls->grouping & JL_SPLIT_GUESSED};
    if (calls->grouping & JL_GROUP_BY_NAME)
        key.what = calls->profile->functions.items[call.function].name;
    if (calls->grouping & JL_GROUP_ALL_TIERS && jl_tier_is_generated(call.tier))
        key.tier = JL_TIER_GENERATED;
    if (calls->grouping & JL_GROUP_INLINED)
        key.is_inlined = false;
    return jl_call_key_pack(key);
}

/* The node of a stack's innermost frame, when its outermost is a child of top. */
static uint32_t place_in_call_tree(struct jl_call_tree *calls, uint32_t top, uint32_t stack)
{
    const struct jl_profile *profile = calls->profile;
    calls->unplaced.count = 0;
    while (stack && (!calls->places[stack].node || calls->places[stack].top != top)) {
        if (!JL_ARRAY_PUSH(&calls->unplaced, stack)) {
            calls->tree.failed = true;
            return 0;
        }
        stack = profile->stacks.items[stack].caller;
    }
    struct jl_stack_place place =
        stack ? calls->places[stack] : (struct jl_stack_place){top, top, 0, 0};
    while (calls->unplaced.count) {
        stack = calls->unplaced.items[--calls->unplaced.count];
        const struct jl_location *location = jl_stack_location(profile, stack);
        for (uint32_t level = 0; level <= location->inline_count; level++) {
            uint64_t key = grouped_call_key(calls, jl_call_at(profile, location, level));
            place.node = jl_tree_child(&calls->tree, place.node, key);
        }
        if (location->is_approximate) {
            place.approximate_node = place.node;
            place.guessed_count = location->inline_count;
        }
        calls->places[stack] = place;
    }
    return place.node;
}

static void add_to_part(struct jl_call_tree *calls, struct jl_map *parts, uint32_t node,
                        uint64_t weight)
{
    if (weight && !jl_map_put(parts, node, jl_map_get(parts, node) + weight))
        calls->tree.failed = true;
}

static void add_approximate(struct jl_call_tree *calls, struct jl_stack_place place,
                            uint64_t weight)
{
    uint32_t node = place.approximate_node;
    if (node == place.node)
        add_to_part(calls, &calls->approximate_selves, node, weight);
    for (uint32_t i = 0; i < place.guessed_count; i++, node = calls->tree.nodes.items[node].parent)
        add_to_part(calls, &calls->approximate_totals, node, weight);
}

void jl_call_tree_add(struct jl_call_tree *calls, uint32_t top, const struct jl_track *track)
{
    for (size_t i = 0; i < track->length && !calls->tree.failed; i++) {
        const struct jl_sample *sample = track->samples[i];
        uint64_t weight = jl_sample_weight(track, sample);
        uint32_t node = place_in_call_tree(calls, top, sample->stack);
        calls->tree.nodes.items[node].self += weight;
        if (calls->places[sample->stack].approximate_node)
            add_approximate(calls, calls->places[sample->stack], weight);
    }
}
