/* Stacks as users see them: a frame for each function, whether it was called or inlined. */
#ifndef JL_PROFILE_CALLS_H
#define JL_PROFILE_CALLS_H

#include "profile/tracks.h"
#include "profile/tree.h"

/* A function at a location, and the place in it that is being run. */
struct jl_call {
    uint32_t function, file, line;
    enum jl_tier tier;
    bool is_inlined;
    bool is_guessed; /* it is inlined at an approximate location, so it may not have been running */
};

/* Ends the name of a guessed call, in formats that have only names. */
#define JL_GUESSED_SUFFIX " [approximate]"

/* Level 0 is the code's own function; levels up to inline_count are inlined into it. */
static inline struct jl_call jl_call_at(const struct jl_profile *profile,
                                        const struct jl_location *location, uint32_t level)
{
    const struct jl_code *code = &profile->codes.items[location->code];
    enum jl_tier tier = (enum jl_tier)code->tier;
    if (level == 0)
        return (struct jl_call){code->function, location->file, location->line, tier, false, false};
    const struct jl_inline *inlined = &profile->inlines.items[location->first_inline + level - 1];
    return (struct jl_call){inlined->function,       inlined->file, inlined->line, tier, true,
                            location->is_approximate};
}

static inline const struct jl_location *jl_stack_location(const struct jl_profile *profile,
                                                          uint32_t stack)
{
    return &profile->locations.items[profile->stacks.items[stack].location];
}

static inline const struct jl_code *jl_stack_code(const struct jl_profile *profile, uint32_t stack)
{
    return &profile->codes.items[jl_stack_location(profile, stack)->code];
}

static inline const char *jl_function_name(const struct jl_profile *profile, uint32_t function)
{
    return jl_profile_text(profile, profile->functions.items[function].name);
}

/* Whether code of this tier belongs to a runtime, and not to a binary. */
static inline bool jl_tier_is_generated(enum jl_tier tier)
{
    return tier != JL_TIER_NATIVE && tier != JL_TIER_KERNEL && tier != JL_TIER_MARK;
}

/* For each stack, whether a sample has it or one of its callees. NULL when memory runs out. */
bool *jl_used_stacks(const struct jl_profile *profile);

/* For each stack, whether it has an approximate location. NULL when memory runs out. */
bool *jl_approximate_stacks(const struct jl_profile *profile);

/* What makes two calls from one caller the same node. */
enum jl_grouping {
    JL_GROUP_BY_NAME = 1,   /* equal names, not only the same function */
    JL_GROUP_ALL_TIERS = 2, /* all generated tiers count as JL_TIER_GENERATED */
    JL_GROUP_INLINED = 4,   /* inlined or not */
    JL_SPLIT_GUESSED = 8,   /* a guessed call stays apart from a certain one */
};

/* What a node of a call tree stands for. Under JL_GROUP_BY_NAME, `what` is a string. */
struct jl_call_key {
    uint32_t what; /* a function */
    enum jl_tier tier;
    bool is_inlined, is_guessed;
};

static inline uint64_t jl_call_key_pack(struct jl_call_key key)
{
    return (uint64_t)key.what << 32 | (uint64_t)key.tier << 2 | (uint64_t)key.is_guessed << 1 |
           key.is_inlined;
}

static inline struct jl_call_key jl_call_key_of(const struct jl_node *node)
{
    return (struct jl_call_key){(uint32_t)(node->key >> 32), (enum jl_tier)(node->key >> 2 & 0xff),
                                node->key & 1, node->key >> 1 & 1};
}

struct jl_call_tree {
    struct jl_tree tree; /* see tree.failed */
    const struct jl_profile *profile;
    unsigned grouping; /* enum jl_grouping */
    struct jl_stack_place {
        uint32_t top, node;
        uint32_t approximate_node, guessed_count; /* of its innermost approximate location */
    } * places;                                   /* for each stack: where it was last put */
    JL_ARRAY(uint32_t) unplaced;
    struct jl_map approximate_selves, approximate_totals; /* by node */
};

/* The parts of a self and a total that approximate locations gave, and may belong elsewhere. */
struct jl_approximate {
    uint64_t self, total;
};

static inline struct jl_approximate jl_approximate_at(const struct jl_call_tree *calls,
                                                      uint32_t node)
{
    return (struct jl_approximate){jl_map_get(&calls->approximate_selves, node),
                                   jl_map_get(&calls->approximate_totals, node)};
}

/* Whether a figure is marked as approximate: a tenth of it or more is. viewer/tally.js agrees. */
static inline bool jl_is_approximate(uint64_t part, uint64_t figure)
{
    return part && part >= figure / 10;
}

/* Returns false when memory runs out; deinit in either case. */
bool jl_call_tree_init(struct jl_call_tree *calls, const struct jl_profile *profile,
                       unsigned grouping);
void jl_call_tree_deinit(struct jl_call_tree *calls);

/* Adds what jl_sample_weight gives for each sample, below top. */
void jl_call_tree_add(struct jl_call_tree *calls, uint32_t top, const struct jl_track *track);

#endif
