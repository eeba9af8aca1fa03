#include "web/shown.h"

#include "profile/calls.h"
#include "support/must.h"

struct shown {
    const struct jl_profile *profile;
    const char **strings;
};

static void show(struct shown shown, uint32_t string)
{
    shown.strings[string] = jl_profile_text(shown.profile, string);
}

static void show_function(struct shown shown, uint32_t row)
{
    const struct jl_function *function = &shown.profile->functions.items[row];
    show(shown, function->name);
    show(shown, function->file);
    show(shown, shown.profile->modules.items[function->module].path);
}

static void show_thread(struct shown shown, uint32_t row)
{
    const struct jl_profile_thread *thread = &shown.profile->threads.items[row];
    show(shown, thread->name);
    show(shown, shown.profile->processes.items[thread->process].name);
}

static void show_stacks(struct shown shown)
{
    const struct jl_profile *profile = shown.profile;
    bool *is_used = jl_used_stacks(profile);
    JL_MUST(is_used);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        if (!is_used[stack])
            continue;
        const struct jl_location *location = jl_stack_location(profile, stack);
        show(shown, jl_stack_code(profile, stack)->spelling);
        for (uint32_t level = 0; level <= location->inline_count; level++) {
            struct jl_call call = jl_call_at(profile, location, level);
            show_function(shown, call.function);
            show(shown, call.file);
        }
    }
    free(is_used);
}

const char **jl_shown_strings(const struct jl_profile *profile)
{
    struct shown shown = {profile, jl_must_alloc(profile->strings.count, sizeof *shown.strings)};
    for (size_t i = 0; i < profile->strings.count; i++)
        shown.strings[i] = "";
    show(shown, profile->facts.command);
    show(shown, profile->facts.sampler);
    for (size_t i = 0; i < profile->notes.count; i++)
        show(shown, profile->notes.items[i]);
    for (size_t i = 0; i < profile->events.count; i++) {
        show(shown, profile->events.items[i].name);
        show(shown, profile->events.items[i].unit);
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        show_thread(shown, profile->samples.items[i].thread);
    for (size_t i = 0; i < profile->markers.count; i++) {
        const struct jl_marker *marker = &profile->markers.items[i];
        show_thread(shown, marker->thread);
        show(shown, marker->name);
        show_function(shown, profile->codes.items[marker->code].function);
    }
    show_stacks(shown);
    return shown.strings;
}
