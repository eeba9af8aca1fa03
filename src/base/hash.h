/*
 * Two hash tables. A jl_map goes from one number to another. A jl_index finds rows of an array
 * that the caller keeps and compares. Both are empty when zeroed.
 */
#ifndef JL_BASE_HASH_H
#define JL_BASE_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline uint64_t jl_hash_word(uint64_t word)
{
    word = (word ^ word >> 32) * 0x9e3779b97f4a7c15u;
    word = (word ^ word >> 29) * 0xbf58476d1ce4e5b9u;
    return word ^ word >> 32;
}

static inline uint64_t jl_hash_pair(uint64_t first, uint64_t second)
{
    return jl_hash_word(first * 0xd6e8feb86659fd93u + second);
}

uint64_t jl_hash_bytes(const void *bytes, size_t size);

/* To visit every entry, go through the slots and pass over those whose value is 0. */
struct jl_map {
    struct jl_map_slot {
        uint64_t key, value;
    } * slots;
    size_t capacity, count;
};

/* Returns 0 for a missing key, so 0 cannot be a value. */
static inline uint64_t jl_map_get(const struct jl_map *map, uint64_t key)
{
    if (!map->slots)
        return 0;
    for (size_t at = (size_t)jl_hash_word(key);; at++) {
        const struct jl_map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->key == key || !slot->value)
            return slot->value;
    }
}

/* Where the search for a key begins, for a prefetch; or NULL. */
static inline const struct jl_map_slot *jl_map_first_slot(const struct jl_map *map, uint64_t key)
{
    return map->slots ? &map->slots[jl_hash_word(key) & (map->capacity - 1)] : NULL;
}

static inline void *jl_map_get_pointer(const struct jl_map *map, uint64_t key)
{
    return (void *)(uintptr_t)jl_map_get(map, key);
}

/* Visits all values, given a position that begins as 0, and then gives NULL. */
static inline void *jl_map_next_pointer(const struct jl_map *map, size_t *position)
{
    uint64_t value = 0;
    while (!value && *position < map->capacity)
        value = map->slots[(*position)++].value;
    return (void *)(uintptr_t)value;
}

bool jl_map_put(struct jl_map *map, uint64_t key, uint64_t value); /* false: no memory */
void jl_map_remove(struct jl_map *map, uint64_t key);
void jl_map_deinit(struct jl_map *map);

struct jl_index {
    struct jl_index_slot {
        uint32_t hash, row;
    } * slots;
    size_t capacity, count;
};

struct jl_index_search {
    uint32_t hash, at;
};

static inline struct jl_index_search jl_index_search_for(uint64_t hash)
{
    return (struct jl_index_search){(uint32_t)hash, (uint32_t)hash};
}

/* Returns the next row that was added with the search's hash, or 0 when there are no more. */
static inline uint32_t jl_index_next(const struct jl_index *index, struct jl_index_search *search)
{
    if (!index->slots)
        return 0;
    for (;;) {
        const struct jl_index_slot *slot = &index->slots[search->at++ & (index->capacity - 1)];
        if (slot->hash == search->hash || !slot->row)
            return slot->row;
    }
}

bool jl_index_add(struct jl_index *index, uint64_t hash, uint32_t row); /* rows count from 1 */
void jl_index_deinit(struct jl_index *index);

#endif
