/* Growable arrays. A zeroed one is empty; growing moves the items. */
#ifndef JL_BASE_ARRAY_H
#define JL_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define JL_COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))
#define JL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define JL_MAX(a, b) ((a) > (b) ? (a) : (b))

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses */
#define JL_ARRAY(type)          \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Returns items, moved to hold count + extra; without memory, items and capacity as they were. */
void *jl_array_grow(void *items, size_t item_size, size_t count, size_t extra, size_t *capacity);

#define JL_ARRAY_HAS_ROOM(array, extra) \
    ((array)->items && (array)->capacity - (array)->count >= (size_t)(extra))

/* Both give false when memory runs out, and leave the array as it was. */
#define JL_ARRAY_RESERVE(array, extra)                                                       \
    (JL_ARRAY_HAS_ROOM(array, extra) ||                                                      \
     ((array)->items = jl_array_grow((array)->items, sizeof *(array)->items, (array)->count, \
                                     (extra), &(array)->capacity),                           \
      JL_ARRAY_HAS_ROOM(array, extra)))
#define JL_ARRAY_PUSH(array, ...) \
    (JL_ARRAY_RESERVE(array, 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

#define JL_ARRAY_FREE(array) \
    (free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

#endif
