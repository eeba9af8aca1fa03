#include "target/mappings.h"

#include <string.h>

#include "base/rank.h"
#include "support/must.h"

static size_t first_ending_above(const struct jl_mappings *mappings, uint64_t address)
{
    return JL_RANK(mappings->sorted.items, mappings->sorted.count, end, address);
}

const struct jl_mapping *jl_mappings_next(const struct jl_mappings *mappings, uint64_t address)
{
    size_t at = first_ending_above(mappings, address);
    return at < mappings->sorted.count ? &mappings->sorted.items[at] : NULL;
}

const struct jl_mapping *jl_mappings_find(const struct jl_mappings *mappings, uint64_t address)
{
    const struct jl_mapping *next = jl_mappings_next(mappings, address);
    return next && next->start <= address ? next : NULL;
}

void jl_mappings_settle_copy(struct jl_mappings *mappings, uint64_t address, bool is_copy)
{
    struct jl_mapping *mapping = &mappings->sorted.items[first_ending_above(mappings, address)];
    mapping->is_unproven_copy = false;
    if (!is_copy)
        __atomic_store_n(&mapping->binary, NULL, __ATOMIC_RELAXED); /* workers read it unlocked */
}

void jl_mappings_note_bias(struct jl_mappings *mappings, uint64_t address, uint64_t bias)
{
    struct jl_mapping *mapping = &mappings->sorted.items[first_ending_above(mappings, address)];
    mapping->has_bias = true;
    mapping->bias = bias;
}

static bool repeats(const struct jl_mapping *known, const struct jl_mapping *mapping)
{
    return known && known->end >= mapping->end && known->binary == mapping->binary &&
           known->is_unproven_copy == mapping->is_unproven_copy &&
           (!known->binary || known->start - known->offset == mapping->start - mapping->offset);
}

static void drop_pending_under(struct jl_mappings *mappings, const struct jl_mapping *mapping)
{
    size_t kept = 0;
    for (size_t i = 0; i < mappings->pending.count; i++) {
        struct jl_pending_mapping pending = mappings->pending.items[i];
        if (pending.mapping.end <= mapping->start || pending.mapping.start >= mapping->end)
            mappings->pending.items[kept++] = pending;
    }
    mappings->pending.count = kept;
}

bool jl_mappings_add(struct jl_mappings *mappings, struct jl_mapping mapping)
{
    drop_pending_under(mappings, &mapping);
    /* A JIT that flips its pages between writable and executable reports them again and again. */
    if (mapping.end <= mapping.start ||
        repeats(jl_mappings_find(mappings, mapping.start), &mapping))
        return false;
    JL_MUST(JL_ARRAY_RESERVE(&mappings->sorted, 2));
    struct jl_mapping *items = mappings->sorted.items;
    size_t first = first_ending_above(mappings, mapping.start), last = first;
    bool replaces_file = false;
    for (; last < mappings->sorted.count && items[last].start < mapping.end; last++)
        replaces_file |= items[last].binary != NULL;

    struct jl_mapping pieces[3];
    size_t count = 0;
    if (first < last && items[first].start < mapping.start)
        pieces[count++] = jl_mapping_part(&items[first], items[first].start, mapping.start);
    pieces[count++] = mapping;
    if (first < last && items[last - 1].end > mapping.end)
        pieces[count++] = jl_mapping_part(&items[last - 1], mapping.end, items[last - 1].end);
    memmove(items + first + count, items + last, (mappings->sorted.count - last) * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    mappings->sorted.count += count - (last - first);
    return replaces_file;
}

bool jl_mappings_confirm(struct jl_mappings *mappings, uint64_t time)
{
    bool has_replaced = false;
    for (size_t i = 0; i < mappings->pending.count;) {
        struct jl_pending_mapping pending = mappings->pending.items[i];
        if (pending.copied_at && pending.copied_at <= time) /* adding takes it off the list */
            has_replaced |= jl_mappings_add(mappings, pending.mapping);
        else
            i++;
    }
    return has_replaced;
}

void jl_mappings_copy(struct jl_mappings *copy, const struct jl_mappings *original)
{
    size_t count = original->sorted.count;
    copy->sorted.items = jl_must_copy(original->sorted.items, count * sizeof(struct jl_mapping));
    copy->sorted.count = copy->sorted.capacity = count;
    copy->program = original->program;
}

void jl_mappings_deinit(struct jl_mappings *mappings)
{
    JL_ARRAY_FREE(&mappings->sorted);
    JL_ARRAY_FREE(&mappings->pending);
}
