/*
 * Which function of one profile is which of another, across edits and rebuilds. Paths, lines and
 * addresses change, so most are known by name alone. Those whose names hold a line or a number,
 * such as "(anonymous) app.js:3" and "lambda$run$2", are paired by their callers, callees, hot
 * lines and order. So is one that was renamed where it stood.
 */
#ifndef JL_VIEWS_MATCHING_H
#define JL_VIEWS_MATCHING_H

#include "profile/profile.h"

/*
 * Changes the functions that the frames of both refer to. Afterwards the sampled ones of a profile
 * have different names, and two are the same function exactly if their names are equal. A pair has
 * its name from `after`. Apply filters first.
 *
 * If old_names is not NULL, it is given an entry for each function of `before` that took another's
 * name: the string of its own.
 */
void jl_match_functions(struct jl_profile *before, struct jl_profile *after,
                        struct jl_map *old_names);

#endif
