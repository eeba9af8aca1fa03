/* The short report that ends a recording. */
#ifndef JL_VIEWS_SUMMARY_H
#define JL_VIEWS_SUMMARY_H

#include <stdio.h>

#include "profile/profile.h"

/* The profile must hold its samples, which a commit takes away: load the saved file again. */
void jl_print_summary(FILE *file, const struct jl_profile *profile);

#endif
