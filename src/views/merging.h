/* Changing which functions a profile's frames belong to. */
#ifndef JL_VIEWS_MERGING_H
#define JL_VIEWS_MERGING_H

#include "profile/profile.h"

/*
 * Makes one function of all that have one name, with the file, line and module that the sampled
 * ones agree on. The code with no name in one binary is one function too.
 */
void jl_merge_functions_by_name(struct jl_profile *profile);

/* new_rows has, for each function that a frame refers to, the one to put in its place or 0. */
void jl_replace_functions(struct jl_profile *profile, const uint32_t *new_rows);

#endif
