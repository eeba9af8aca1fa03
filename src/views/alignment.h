/* Pairs the members of two ordered lists, given how alike each pair is. */
#ifndef JL_VIEWS_ALIGNMENT_H
#define JL_VIEWS_ALIGNMENT_H

#include <stddef.h>

/*
 * scores has a row for each member of the first list, and a pair needs a score above 0. Members
 * that are clearly each other's best are paired wherever they are. The others keep their order.
 * Returns each row's column plus 1, or 0; the caller frees it.
 */
size_t *jl_align(const double *scores, size_t rows, size_t columns);

#endif
