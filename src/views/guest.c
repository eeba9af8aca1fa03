#include "views/guest.h"

#include "base/text.h"
#include "support/message.h"
#include "support/must.h"
#include "views/interpreters.h"

bool jl_is_guest(const struct jl_profile *profile, uint32_t function, enum jl_tier tier)
{
    /* An interpreter's own routines have its tier, but lie in a binary. */
    return jl_tier_is_generated(tier) && tier != JL_TIER_STUB &&
           !profile->functions.items[function].module;
}

bool jl_is_guest_code(const struct jl_profile *profile, const struct jl_code *code)
{
    return jl_is_guest(profile, code->function, (enum jl_tier)code->tier);
}

uint32_t *jl_find_guest_frames(const struct jl_profile *profile)
{
    uint32_t *frames = jl_must_alloc(profile->stacks.count, sizeof *frames);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++)
        frames[stack] = jl_is_guest_code(profile, jl_stack_code(profile, stack))
                            ? stack
                            : frames[profile->stacks.items[stack].caller];
    return frames;
}

static bool marks_missing_frames(const struct jl_profile *profile, const struct jl_code *code)
{
    const char *name = jl_function_name(profile, code->function);
    return code->tier == JL_TIER_MARK &&
           (jl_starts_with(name, "[incomplete: ") || jl_starts_with(name, "[gap: ") ||
            jl_starts_with(name, JL_NOT_SAMPLED_PREFIX));
}

bool jl_reduce_to_guest_frames(struct jl_profile *profile)
{
    size_t count = profile->stacks.count;
    bool *is_used = jl_used_stacks(profile), has_guest = false;
    JL_MUST(is_used);
    uint8_t *is_bare = jl_find_bare_interpreters(profile);
    uint32_t *kept = jl_must_alloc(count, sizeof *kept);
    for (uint32_t row = 1; row < count; row++) {
        if (!is_used[row])
            continue;
        struct jl_stack stack = profile->stacks.items[row];
        const struct jl_code *code = jl_stack_code(profile, row);
        bool is_guest = jl_is_guest_code(profile, code);
        has_guest |= is_guest;
        kept[row] = is_guest || marks_missing_frames(profile, code)
                        ? jl_profile_stack(profile, kept[stack.caller], stack.location)
                        : kept[stack.caller];
    }
    uint32_t host = jl_profile_stack(profile, 0, jl_profile_mark(profile, "no guest", "host code"));
    uint32_t unread =
        jl_profile_stack(profile, 0, jl_profile_mark(profile, "no guest", "frames not read"));
    JL_MUST(!profile->failed);
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t *stack = &profile->samples.items[i].stack;
        if (*stack)
            *stack = kept[*stack] ? kept[*stack] : is_bare[*stack] ? unread : host;
    }
    free(kept);
    free(is_bare);
    free(is_used);
    return has_guest;
}

void jl_keep_guest_frames(struct jl_profile *profile)
{
    if (!jl_reduce_to_guest_frames(profile) && profile->samples.count)
        jl_warn("no sample has a frame of a script or of generated code, so --guest shows none");
}
