#include "readers/names.h"

#include <stdio.h>

#include "base/text.h"
#include "profile/calls.h"
#include "support/must.h"

bool jl_is_mark_name(const char *name)
{
    size_t kind = *name == '[' ? strspn(name + 1, "abcdefghijklmnopqrstuvwxyz ") : 0;
    return kind && jl_starts_with(name + 1 + kind, ": ") && jl_ends_with(name, "]");
}

bool jl_is_made_up_name(const char *name)
{
    return *name == '[' && jl_ends_with(name, "]") &&
           (strstr(name, " 0x") || strcmp(name, "[unknown]") == 0 || strcmp(name, "[kernel]") == 0);
}

uint16_t jl_event_named(struct jl_profile *profile, const char *name, const char *unit)
{
    const size_t most = 1000;
    uint32_t string = jl_profile_string(profile, name);
    for (size_t row = 1; row < profile->events.count; row++)
        if (profile->events.items[row].name == string)
            return (uint16_t)row;
    return profile->events.count <= most ? jl_profile_add_event(profile, name, unit) : 0;
}

static enum jl_ending ending_after(enum jl_ending callers, const char *mark)
{
    if (jl_starts_with(mark, JL_NOT_SAMPLED_PREFIX))
        return JL_END_NOT_SAMPLED;
    if (jl_starts_with(mark, "[gap: ") && callers == JL_END_ROOT)
        return JL_END_ROOT_AFTER_GAP;
    if (!jl_starts_with(mark, "[incomplete: "))
        return callers;
    for (enum jl_ending ending = JL_END_COPY_RAN_OUT; ending < JL_END_COUNT; ending++) {
        char name[80];
        snprintf(name, sizeof name, "[incomplete: %s]", jl_ending_name(ending));
        if (strcmp(name, mark) == 0)
            return ending;
    }
    return JL_END_NO_RULE;
}

void jl_set_endings_from_marks(struct jl_profile *profile)
{
    uint8_t *endings = jl_must_alloc(profile->stacks.count, sizeof *endings);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const struct jl_code *code = jl_stack_code(profile, stack);
        endings[stack] = endings[profile->stacks.items[stack].caller];
        if (code->tier == JL_TIER_MARK)
            endings[stack] =
                (uint8_t)ending_after(endings[stack], jl_function_name(profile, code->function));
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.items[i].ending = endings[profile->samples.items[i].stack];
    free(endings);
}
