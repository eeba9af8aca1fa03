/* Opening two profiles and comparing them, for 'diff' and 'view'. */
#ifndef JL_CLI_LOAD_PAIR_H
#define JL_CLI_LOAD_PAIR_H

#include <limits.h>

#include "cli/command.h"
#include "views/comparison.h"

#define JL_NORMALISE_OPTION                                                          \
    {                                                                                \
        "normalise", 0, NULL, "scale BEFORE to the size of AFTER, to compare shares" \
    }

struct jl_profile_pair {
    struct jl_profile *profiles[JL_SIDE_COUNT];
    char names[JL_SIDE_COUNT][PATH_MAX];
    struct jl_comparison comparison;
};

/*
 * Compares the first two operands, under the filters, --guest and --normalise. Returns the exit
 * status, having said why if there is no series to show. Deinit the pair in any case.
 */
int jl_load_pair(const struct jl_arguments *arguments, struct jl_profile_pair *pair);
void jl_profile_pair_deinit(struct jl_profile_pair *pair);

#endif
