/* The profile's rows for threads and for each kind of frame. Lack of memory shows in it. */
#ifndef JL_BUILTIN_NAMING_H
#define JL_BUILTIN_NAMING_H

#include "builtin/walker.h"
#include "profile/profile.h"

/* Fill in the first three, and zero the rest. */
struct jl_namer {
    struct jl_profile *profile;
    const struct jl_safe_reader *reader;
    uint32_t process;
    struct jl_map threads;       /* rows, by id */
    struct jl_map unknown_pages; /* locations */
    struct jl_map named_codes;   /* for the frames that an embedder names: by function and tier */
    struct jl_map named_lines;   /* locations, by code and line */
};

void jl_namer_deinit(struct jl_namer *namer); /* may be repeated */

/* The row of a thread. An empty name leaves it the one that it has. */
uint32_t jl_row_of_thread(struct jl_namer *namer, uint32_t id, const char *name);

uint32_t jl_location_of_found(struct jl_namer *namer, struct jl_found_frame frame);
uint32_t jl_location_of_named(struct jl_namer *namer, const struct jitlens_frame *frame);

#endif
