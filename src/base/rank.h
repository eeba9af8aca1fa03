/* Binary search in an array of structs that is sorted by one unsigned field. */
#ifndef JL_BASE_RANK_H
#define JL_BASE_RANK_H

#include <stddef.h>
#include <stdint.h>

static inline size_t jl_rank(const void *first_key, size_t key_size, size_t stride, size_t count,
                             uint64_t value)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const void *key = (const char *)first_key + middle * stride;
        if ((key_size == sizeof(uint32_t) ? *(const uint32_t *)key : *(const uint64_t *)key) <=
            value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* How many items have that field, a uint32_t or a uint64_t, at or below the value. */
#define JL_RANK(items, count, field, value) \
    ((count) ? jl_rank(&(items)->field, sizeof(items)->field, sizeof *(items), count, value) : 0)

#endif
