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

#endif
