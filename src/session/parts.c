#include "session/parts.h"

#include "support/must.h"

enum {
    MAX_BYTES = 4 << 20
};

#define BYTES_IN(table) ((table).count * sizeof *(table).items)

bool jl_part_is_full(const struct jl_profile *profile)
{
    size_t size = BYTES_IN(profile->strings) + BYTES_IN(profile->functions) +
                  BYTES_IN(profile->codes) + BYTES_IN(profile->inlines) +
                  BYTES_IN(profile->locations) + BYTES_IN(profile->stacks) +
                  BYTES_IN(profile->markers);
    for (size_t i = 1; i < profile->codes.count && size <= MAX_BYTES; i++)
        size += profile->codes.items[i].bytes ? profile->codes.items[i].size : 0;
    return size > MAX_BYTES;
}

static uint32_t carry(struct jl_profile *next, const struct jl_profile *profile, uint32_t string)
{
    return jl_profile_string(next, jl_profile_text(profile, string));
}

struct jl_profile *jl_part_after(const struct jl_profile *profile)
{
    struct jl_profile *next = jl_profile_create();
    JL_MUST(next);
    next->facts = profile->facts;
    next->facts.command = carry(next, profile, profile->facts.command);
    next->facts.sampler = carry(next, profile, profile->facts.sampler);
    for (size_t i = 1; i < profile->events.count; i++)
        jl_profile_add_event(next, jl_profile_text(profile, profile->events.items[i].name),
                             jl_profile_text(profile, profile->events.items[i].unit));
    for (size_t i = 1; i < profile->notes.count; i++)
        jl_profile_note(next, jl_profile_text(profile, profile->notes.items[i]));
    for (size_t i = 1; i < profile->processes.count; i++) {
        struct jl_profile_process process = profile->processes.items[i];
        process.name = carry(next, profile, process.name);
        process.host = carry(next, profile, process.host);
        process.container = carry(next, profile, process.container);
        JL_PUSH(&next->processes, process);
    }
    for (size_t i = 1; i < profile->threads.count; i++) {
        struct jl_profile_thread thread = profile->threads.items[i];
        thread.name = carry(next, profile, thread.name);
        JL_PUSH(&next->threads, thread);
    }
    return next;
}
