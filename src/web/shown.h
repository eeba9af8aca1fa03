/* A page that is made from a filtered profile must not give away what was filtered out. */
#ifndef JL_WEB_SHOWN_H
#define JL_WEB_SHOWN_H

#include "profile/profile.h"

/*
 * The profile's strings, with "" in place of each that no sample, marker, note or fact leads to.
 * The caller frees the array.
 */
const char **jl_shown_strings(const struct jl_profile *profile);

#endif
