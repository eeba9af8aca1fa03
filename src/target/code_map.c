/*
 * A slot holds, in time order, all code of one size class that ever started at one address. A size
 * class has buckets at least as wide as its code is long, so whatever covers an address starts in
 * that address's bucket or in the one before.
 */
#include "target/code_map.h"

#include "support/must.h"

enum {
    SMALLEST_BUCKET_BITS = 8,
    BITS_PER_LEVEL = 2,
    LEVEL_COUNT = 13
};

/* How far to look past shorter code at the same address for longer code that it left partly whole.
 */
enum {
    MAX_SHORTER_VERSIONS = 16
};

struct jl_code_slot {
    uint32_t next; /* in its bucket, counting from 1 */
    uint32_t count, capacity;
    uint32_t level;
    struct jl_generated_code *older; /* count - 1 of them; most slots have none */
    struct jl_generated_code newest;
};

static unsigned bucket_bits(unsigned level)
{
    return SMALLEST_BUCKET_BITS + BITS_PER_LEVEL * level;
}

static uint64_t bucket_key(unsigned level, uint64_t bucket)
{
    return bucket << 4 | level;
}

static struct jl_code_slot *slot_numbered(const struct jl_code_map *map, uint64_t number)
{
    return number ? &map->slots.items[number - 1] : NULL;
}

static struct jl_code_slot *first_in_bucket(const struct jl_code_map *map, unsigned level,
                                            uint64_t bucket)
{
    return slot_numbered(map, jl_map_get(&map->buckets, bucket_key(level, bucket)));
}

static struct jl_code_slot *slot_starting_at(const struct jl_code_map *map, unsigned level,
                                             uint64_t address)
{
    struct jl_code_slot *slot = first_in_bucket(map, level, address >> bucket_bits(level));
    while (slot && slot->newest.address != address)
        slot = slot_numbered(map, slot->next);
    return slot;
}

static struct jl_generated_code *version(struct jl_code_slot *slot, uint32_t position)
{
    return position + 1 == slot->count ? &slot->newest : &slot->older[position];
}

static bool is_later(const struct jl_generated_code *code, const struct jl_generated_code *other)
{
    return code->earliest != other->earliest ? code->earliest > other->earliest
                                             : code->serial > other->serial;
}

static void add_version(struct jl_code_map *map, struct jl_code_slot *slot,
                        const struct jl_generated_code *code)
{
    /* Code that came and went between the same two times can never be told from its successor. */
    struct jl_generated_code *newest = &slot->newest;
    if (newest->earliest == code->earliest && newest->size <= code->size) {
        bool replaced_unseen = newest->replaced_unseen || newest->name_hash != code->name_hash;
        free(newest->details);
        *newest = *code;
        newest->replaced_unseen = replaced_unseen;
        return;
    }
    if (slot->count > slot->capacity) {
        slot->capacity = slot->count * 2 - 1;
        slot->older = reallocarray(slot->older, slot->capacity, sizeof *slot->older);
        JL_MUST(slot->older);
    }
    slot->older[slot->count++ - 1] = *newest;
    map->superseded_count++;
    /* Threads read the clock outside their lock, so records can be a little out of order. */
    uint32_t position = slot->count - 1;
    for (; position > 0 && is_later(version(slot, position - 1), code); position--)
        *version(slot, position) = *version(slot, position - 1);
    *version(slot, position) = *code;
}

/* Without times, the order of arrival is all there is, and a slot need not grow past its sizes. */
static void drop_hidden_untimed(struct jl_code_map *map, struct jl_code_slot *slot,
                                const struct jl_generated_code *code)
{
    while (slot->count > 1 && slot->newest.earliest == code->earliest &&
           slot->newest.size <= code->size) {
        struct jl_generated_code *previous = &slot->older[slot->count - 2];
        if (previous->earliest != code->earliest || previous->size > code->size)
            return;
        previous->replaced_unseen |=
            slot->newest.replaced_unseen || slot->newest.name_hash != previous->name_hash;
        free(slot->newest.details);
        slot->newest = *previous;
        slot->count--;
        map->superseded_count--;
    }
}

static unsigned level_of(const struct jl_generated_code *code)
{
    unsigned level = 0;
    while (code->size > UINT64_C(1) << bucket_bits(level))
        level++;
    return level;
}

static void add_slot(struct jl_code_map *map, struct jl_code_slot slot)
{
    uint64_t key = bucket_key(slot.level, slot.newest.address >> bucket_bits(slot.level));
    slot.next = (uint32_t)jl_map_get(&map->buckets, key);
    JL_PUSH(&map->slots, slot);
    JL_MUST(jl_map_put(&map->buckets, key, map->slots.count));
    map->levels_in_use |= 1u << slot.level;
}

void jl_code_map_add(struct jl_code_map *map, const struct jl_generated_code *code)
{
    unsigned level = level_of(code);
    struct jl_code_slot *slot = slot_starting_at(map, level, code->address);
    if (slot) {
        drop_hidden_untimed(map, slot, code);
        add_version(map, slot, code);
        return;
    }
    if (map->slots.count == JL_MAX_CODE_ADDRESSES) {
        map->has_overflowed = true;
        free(code->details);
        return;
    }
    add_slot(map, (struct jl_code_slot){.count = 1, .newest = *code, .level = level});
}

struct code_search {
    uint64_t address, time;
    struct jl_generated_code *current, *previous; /* the last two made by that time */
    struct jl_generated_code *first_later;
    uint64_t next_change;
    bool later_names_differ;
};

static void consider_made(struct code_search *search, struct jl_generated_code *code)
{
    if (!search->current || is_later(code, search->current)) {
        search->previous = search->current;
        search->current = code;
    } else if (!search->previous || is_later(code, search->previous)) {
        search->previous = code;
    }
}

static void consider_later(struct code_search *search, struct jl_generated_code *code)
{
    if (search->first_later && search->first_later->name_hash != code->name_hash)
        search->later_names_differ = true;
    if (!search->first_later || is_later(search->first_later, code))
        search->first_later = code;
}

static void search_slot(struct code_search *search, struct jl_code_slot *slot)
{
    uint64_t offset = search->address - slot->newest.address;
    if (search->address < slot->newest.address || (slot->count == 1 && offset >= slot->newest.size))
        return;
    uint32_t made = 0, high = slot->count;
    while (made < high) {
        uint32_t middle = made + (high - made) / 2;
        if (version(slot, middle)->earliest <= search->time)
            made = middle + 1;
        else
            high = middle;
    }
    for (uint32_t at = made, found = 0; at > 0 && made - at < MAX_SHORTER_VERSIONS && found < 2;
         at--) {
        if (offset < version(slot, at - 1)->size) {
            consider_made(search, version(slot, at - 1));
            found++;
        }
    }
    if (made < slot->count)
        search->next_change = JL_MIN(search->next_change, version(slot, made)->earliest);
    for (uint32_t at = made; at < slot->count && at - made < 2; at++) {
        if (offset < version(slot, at)->size)
            consider_later(search, version(slot, at));
    }
}

static struct jl_code_match match_of(const struct code_search *search)
{
    struct jl_generated_code *code = search->current;
    if (!code) {
        code = search->first_later;
        if (!code || code->is_vacated)
            return (struct jl_code_match){0};
        return (struct jl_code_match){.code = code,
                                      .is_early = true,
                                      .is_doubtful =
                                          search->later_names_differ || code->replaced_unseen};
    }
    if (code->is_vacated)
        return (struct jl_code_match){0};
    const struct jl_generated_code *previous = search->previous;
    bool has_rival = code->replaced_unseen ||
                     (previous && !previous->is_vacated && previous->name_hash != code->name_hash);
    return (struct jl_code_match){.code = code,
                                  .is_doubtful = has_rival && code->latest > search->time,
                                  .is_superseded = search->first_later != NULL};
}

struct jl_code_match jl_code_map_find(const struct jl_code_map *map, uint64_t address,
                                      uint64_t time)
{
    struct code_search search = {.address = address, .time = time, .next_change = UINT64_MAX};
    for (unsigned level = 0; map->levels_in_use >> level; level++) {
        for (unsigned back = 0; back < 2 && (map->levels_in_use >> level & 1); back++) {
            struct jl_code_slot *slot =
                first_in_bucket(map, level, (address >> bucket_bits(level)) - back);
            for (; slot; slot = slot_numbered(map, slot->next))
                search_slot(&search, slot);
        }
    }
    struct jl_code_match match = match_of(&search);
    match.holds_until = match.is_early      ? time
                        : match.is_doubtful ? JL_MIN(search.next_change, match.code->latest)
                                            : search.next_change;
    match.is_doubtful |= match.code && map->has_overflowed;
    return match;
}

struct jl_generated_code *jl_code_map_newest_at(const struct jl_code_map *map, uint64_t address)
{
    struct jl_generated_code *newest = NULL;
    for (unsigned level = 0; level < LEVEL_COUNT; level++) {
        struct jl_code_slot *slot =
            map->levels_in_use >> level & 1 ? slot_starting_at(map, level, address) : NULL;
        if (slot && (!newest || is_later(&slot->newest, newest)))
            newest = &slot->newest;
    }
    return newest;
}

void jl_code_map_prune(struct jl_code_map *map, uint64_t from, uint64_t until)
{
    for (size_t i = 0; map->superseded_count && i < map->slots.count; i++) {
        struct jl_code_slot *slot = &map->slots.items[i];
        uint32_t kept = 0;
        for (uint32_t at = 0; at + 1 < slot->count; at++) {
            if (slot->older[at].earliest >= from && version(slot, at + 1)->latest < until)
                free(slot->older[at].details);
            else
                slot->older[kept++] = slot->older[at];
        }
        map->superseded_count -= slot->count - (kept + 1);
        slot->count = kept + 1;
        if (kept == 0) {
            free(slot->older);
            slot->older = NULL;
            slot->capacity = 0;
        }
    }
}

void jl_code_map_forget(struct jl_code_map *map,
                        bool (*is_unneeded)(const struct jl_generated_code *code, void *context),
                        void *context)
{
    size_t count = map->slots.count;
    bool *goes = jl_must_alloc(count + 1, sizeof *goes);
    for (size_t i = 0; i < count; i++)
        goes[i] =
            map->slots.items[i].count == 1 && is_unneeded(&map->slots.items[i].newest, context);
    jl_map_deinit(&map->buckets);
    map->slots.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct jl_code_slot slot = map->slots.items[i];
        if (goes[i]) {
            free(slot.newest.details);
            free(slot.older);
        } else {
            add_slot(map, slot);
        }
    }
    free(goes);
}

void jl_code_map_visit(struct jl_code_map *map,
                       void (*visit)(struct jl_generated_code *code, void *context), void *context)
{
    for (size_t i = 0; i < map->slots.count; i++) {
        for (uint32_t at = 0; at < map->slots.items[i].count; at++)
            visit(version(&map->slots.items[i], at), context);
    }
}

static void free_details(struct jl_generated_code *code, void *context)
{
    (void)context;
    free(code->details);
}

void jl_code_map_deinit(struct jl_code_map *map)
{
    jl_code_map_visit(map, free_details, NULL);
    for (size_t i = 0; i < map->slots.count; i++)
        free(map->slots.items[i].older);
    free(map->slots.items);
    jl_map_deinit(&map->buckets);
    *map = (struct jl_code_map){0};
}
