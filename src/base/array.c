#include "base/array.h"

#include <stdint.h>

void *jl_array_grow(void *items, size_t item_size, size_t count, size_t extra, size_t *capacity)
{
    size_t most = SIZE_MAX / 2 / item_size;
    if (extra > most - count)
        return items;
    size_t wanted = JL_MAX(count + extra, JL_MIN(most, *capacity * 2 + 4));
    void *grown = realloc(items, wanted * item_size);
    if (!grown)
        return items;
    *capacity = wanted;
    return grown;
}
