/*
 * The one way to read source files. A profile may come from someone else, so its naming a file is
 * never enough. A file is read only if all of these hold:
 *  - a sampled frame names it;
 *  - it is a regular text file of at most 32 MiB;
 *  - it has a known language's extension, or is in one of the user's folders and not for sharing;
 *  - with links resolved, it is inside an allowed folder, and in no hidden folder below that.
 */
#ifndef JL_VIEWS_SOURCES_H
#define JL_VIEWS_SOURCES_H

#include "profile/profile.h"

/* The user's folders are always allowed. Who will see the text decides what else is. */
enum jl_audience {
    JL_FOR_TERMINAL, /* the user alone: every folder */
    JL_FOR_BROWSER,  /* the current folder, unless it is a home folder or above one */
    JL_FOR_SHARING   /* nothing else; and each file that is read is named on standard error */
};

struct jl_source_file {
    const char *text; /* any bytes but NUL, then a NUL; NULL if the file was not read */
    size_t length;
    const char *refusal; /* if it was not: why, and what to do */
    bool is_newer;       /* it was changed after the recording, so lines may have moved */
};

struct jl_sources;

/* Borrows the profile. Not for two threads at once. */
struct jl_sources *jl_sources_create(const struct jl_profile *profile, enum jl_audience audience);
void jl_sources_destroy(struct jl_sources *sources); /* accepts NULL */

/* The ends of the profile's paths are also tried in it. Returns false, with errno, for no folder.
 */
bool jl_sources_allow(struct jl_sources *sources, const char *folder);

/* file may be any number; it should be a string of the profile. The text lasts as long as sources.
 */
struct jl_source_file jl_sources_read(struct jl_sources *sources, uint32_t file);

#endif
