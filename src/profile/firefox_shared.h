/* The tables that all threads of a Firefox Profiler export share. They hold only what is used. */
#ifndef JL_PROFILE_FIREFOX_SHARED_H
#define JL_PROFILE_FIREFOX_SHARED_H

#include "profile/export.h"

enum jl_firefox_table {
    JL_FIREFOX_STACKS,
    JL_FIREFOX_FRAMES,
    JL_FIREFOX_FUNCTIONS,
    JL_FIREFOX_RESOURCES,
    JL_FIREFOX_SYMBOLS,
    JL_FIREFOX_SOURCES,
    JL_FIREFOX_SOURCE_LOCATIONS,
    JL_FIREFOX_TABLE_COUNT
};

/* Renumbers rows of the profile in the order in which they are first used. */
struct jl_renumbering {
    uint32_t *new_numbers; /* plus 1; 0 if not used */
    JL_ARRAY(uint32_t) old_numbers;
};

struct jl_firefox_shared {
    const struct jl_profile *profile;
    JL_ARRAY(int64_t) cells[JL_FIREFOX_TABLE_COUNT]; /* row after row */
    struct jl_renumbering strings, modules, functions, codes, files;
    uint32_t *addresses;       /* of each code */
    uint32_t *first_frames;    /* of each location, plus 1 */
    uint32_t *stack_rows;      /* of each stack's innermost frame, plus 1 */
    uint32_t generated_module; /* the one that stands for all; 0 until one is met */
    bool failed;
};

/* Fills the tables from the samples' stacks. On failure it sets `failed`; deinit in either case. */
void jl_firefox_shared_init(struct jl_firefox_shared *shared, const struct jl_profile *profile);
void jl_firefox_shared_deinit(struct jl_firefox_shared *shared);

/* A string's position in the export. Ask before jl_firefox_write_shared. */
int64_t jl_firefox_string(struct jl_firefox_shared *shared, uint32_t string);

/* Writes the members "libs" and "shared". A frame's category is its tier, and its subcategory is 1
 * if it is approximate. */
void jl_firefox_write_shared(struct jl_firefox_shared *shared,
                             const struct jl_export_options *options, struct jl_sink *sink);

#endif
