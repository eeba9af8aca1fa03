/* Functions of one name in different source files, such as the `run` of two modules. */
#ifndef JL_VIEWS_NAMESAKES_H
#define JL_VIEWS_NAMESAKES_H

#include "profile/profile.h"
#include "views/stems.h"

/*
 * Gives them names of their own, the same in both profiles: the one with the most samples keeps
 * NAME, and the others become "NAME [FILE]". Those that only one profile has in their file stay
 * together, since they may be one function that moved. Numbered names are left alone.
 */
void jl_part_namesakes(struct jl_profile *before, struct jl_profile *after,
                       const struct jl_stemmer *stemmer);

#endif
