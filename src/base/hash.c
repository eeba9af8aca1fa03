#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_TABLE_CAPACITY = 16
};

uint64_t jl_hash_bytes(const void *bytes, size_t size)
{
    const unsigned char *at = bytes;
    uint64_t hash = size, word;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 31;
    }
    word = 0;
    if (size)
        memcpy(&word, at, size);
    return jl_hash_pair(hash, word);
}

static bool table_is_crowded(size_t count, size_t capacity)
{
    return count >= capacity / 4 * 3;
}

/* A fresh page that is read before it is written faults twice, and interrupts the other CPUs. */
static void *allocate_slots(size_t count, size_t size)
{
    enum {
        SMALLEST_PAGE = 4096
    };
    unsigned char *slots = calloc(count, size);
    for (size_t offset = 0; slots && offset < count * size; offset += SMALLEST_PAGE)
        *(volatile unsigned char *)(slots + offset) = 0;
    return slots;
}

static struct jl_map_slot *map_slot_for(const struct jl_map *map, uint64_t key)
{
    for (size_t at = (size_t)jl_hash_word(key);; at++) {
        struct jl_map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot;
    }
}

static bool grow_map(struct jl_map *map)
{
    struct jl_map grown = {.count = map->count};
    grown.capacity = map->capacity ? map->capacity * 2 : FIRST_TABLE_CAPACITY;
    grown.slots = allocate_slots(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].value)
            *map_slot_for(&grown, map->slots[i].key) = map->slots[i];
    }
    free(map->slots);
    *map = grown;
    return true;
}

bool jl_map_put(struct jl_map *map, uint64_t key, uint64_t value)
{
    if (table_is_crowded(map->count, map->capacity) && !grow_map(map))
        return false;
    struct jl_map_slot *slot = map_slot_for(map, key);
    map->count += !slot->value;
    *slot = (struct jl_map_slot){key, value};
    return true;
}

void jl_map_remove(struct jl_map *map, uint64_t key)
{
    if (!jl_map_get(map, key))
        return;
    /* Entries that probed past the hole move back into it, so no tombstones build up. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(map_slot_for(map, key) - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        size_t home = (size_t)jl_hash_word(map->slots[at].key);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (struct jl_map_slot){0};
    map->count--;
}

void jl_map_deinit(struct jl_map *map)
{
    free(map->slots);
    *map = (struct jl_map){0};
}

static void place_in_index(struct jl_index *index, struct jl_index_slot entry)
{
    size_t at = entry.hash;
    while (index->slots[at & (index->capacity - 1)].row)
        at++;
    index->slots[at & (index->capacity - 1)] = entry;
    index->count++;
}

bool jl_index_add(struct jl_index *index, uint64_t hash, uint32_t row)
{
    if (table_is_crowded(index->count, index->capacity)) {
        struct jl_index grown = {0};
        grown.capacity = index->capacity ? index->capacity * 2 : FIRST_TABLE_CAPACITY;
        grown.slots = allocate_slots(grown.capacity, sizeof *grown.slots);
        if (!grown.slots)
            return false;
        for (size_t i = 0; i < index->capacity; i++) {
            if (index->slots[i].row)
                place_in_index(&grown, index->slots[i]);
        }
        free(index->slots);
        *index = grown;
    }
    place_in_index(index, (struct jl_index_slot){(uint32_t)hash, row});
    return true;
}

void jl_index_deinit(struct jl_index *index)
{
    free(index->slots);
    *index = (struct jl_index){0};
}
