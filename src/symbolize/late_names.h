/*
 * Names can come after their samples: dumps are buffered, and some maps are written at exit. Such a
 * sample is saved with the names known so far, and looked at once more when no more can come.
 */
#ifndef JL_SYMBOLIZE_LATE_NAMES_H
#define JL_SYMBOLIZE_LATE_NAMES_H

#include "support/clock.h"
#include "symbolize/generated.h"

#define JL_LONGEST_WAIT_FOR_NAMES (600 * JL_SECOND)

/* Changes a sample that has left the profile for the store. */
struct jl_reviser {
    void (*revise)(void *context, uint64_t sample_number, uint32_t stack, uint8_t flags);
    void *context;
};

/* How naming went in one address space and period. */
struct jl_name_counts {
    uint64_t samples, unnamed; /* the second had generated code that got no name */

    /* The native code that called most of those, if any did: its function and its binary's path. */
    char caller[64], caller_path[256];
    uint64_t caller_lead;
};

/* Empty when zeroed, but for the first two. */
struct jl_late_names {
    struct jl_generated_names *names;
    struct jl_reviser reviser;
    struct jl_map spaces; /* by id */
    size_t unsettled_count;
    uint64_t early_count; /* samples from before the time that a dump gives for their code */
    JL_ARRAY(uint32_t) path;
};

void jl_late_names_deinit(struct jl_late_names *late);

/* For every sample, before it is added to the profile. No map or dump can lift a lasting doubt. */
void jl_late_names_note(struct jl_late_names *late, const struct jl_naming *naming,
                        bool has_lasting_doubt, const struct jl_sample *sample);

/* Whether many samples have code with no name, which a map or dump may yet give. */
bool jl_late_names_are_awaited(const struct jl_late_names *late);

/* For when a sample that is still in the profile has been given another stack. */
void jl_late_names_restack(struct jl_late_names *late, const struct jl_address_space *space,
                           uint64_t sample_number, uint32_t stack);

/* Settles what can be, and what has waited too long. Returns the earliest time still needed. */
uint64_t jl_late_names_catch_up(struct jl_late_names *late, struct jl_address_space *space,
                                uint64_t now);

/* Settles all of the space's samples, and forgets it. */
struct jl_name_counts jl_late_names_close(struct jl_late_names *late,
                                          struct jl_address_space *space);

#endif
