/*
 * The one way to read source files. A profile may come from someone else, so its naming a file is
 * never enough. A file is read only if all of these hold:
 *  - a sampled frame names it;
 *  - it is a regular text file of at most 32 MiB;
 *  - it has a known language's extension, or is in one of the user's folders and not for sharing;
 *  - with links resolved, it is inside an allowed folder, and in no hidden folder below that.
 *
 * Its text is given only if the profile's stamps, or else its age, show it to be the text that ran.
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
    bool has_changed;    /* the refusal is that it is not, or may not be, the text that ran */
};

struct jl_sources;

/* For each string, the highest line that a sampled frame has in that file: at least 1 if it is
 * named, and else 0. The caller frees the array. */
uint32_t *jl_least_line_counts(const struct jl_profile *profile);

/* Borrows the profile. Not for two threads at once. Trust excuses a file's age, not its checksum.
 */
struct jl_sources *jl_sources_create(const struct jl_profile *profile, enum jl_audience audience,
                                     bool trusts_sources);
void jl_sources_destroy(struct jl_sources *sources); /* accepts NULL */

/* The ends of the profile's paths are also tried in it. Returns false, with errno, for no folder.
 */
bool jl_sources_allow(struct jl_sources *sources, const char *folder);

/* file may be any number; it should be a string of the profile. The text lasts as long as sources.
 */
struct jl_source_file jl_sources_read(struct jl_sources *sources, uint32_t file);

#endif
