/* A filtered profile still has all its tables. What is passed on must not give them away. */
#ifndef JL_VIEWS_EXTRACT_H
#define JL_VIEWS_EXTRACT_H

#include "profile/profile.h"

/*
 * A new profile with the samples and markers, and only the rows that they lead to. The recorder's
 * notes can name anything, so one note stands for them. Without the command line, the name of the
 * first process takes its place.
 */
struct jl_profile *jl_extract(const struct jl_profile *profile, bool with_command);

/*
 * Copies the sampled stacks of one profile into another, and returns the new row for each stack,
 * which the caller frees. The map goes from a name's string in `to` to the one function that has
 * it.
 */
uint32_t *jl_merge_stacks(const struct jl_profile *from, struct jl_profile *to,
                          struct jl_map *functions_by_name);

#endif
