/* Names with values, and the lists in which OpenTelemetry's variables give them: a=1,b=x%2Cy. */
#ifndef JL_SUPPORT_PAIRS_H
#define JL_SUPPORT_PAIRS_H

#include "base/array.h"

/* Empty when zeroed. No name is there twice. */
struct jl_pairs {
    struct jl_pair {
        char *name, *value;
    } * items;
    size_t count, capacity;
    bool ignores_case; /* of names */
};

void jl_pairs_deinit(struct jl_pairs *pairs);

const char *jl_pairs_get(const struct jl_pairs *pairs, const char *name); /* or NULL */
/* Copies both, and replaces an earlier value. */
void jl_pairs_set(struct jl_pairs *pairs, const char *name, const char *value);

/*
 * Sets each pair of a list. Returns 0, or the position, from 1, of the first that has no name, no
 * '=' or text that is not clean. Those before it are set.
 */
size_t jl_pairs_parse(struct jl_pairs *pairs, const char *list);

/* Cuts white space from both ends, in place. */
char *jl_trim(char *text);

#endif
