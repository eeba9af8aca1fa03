#include "process/mappings.h"

#include <string.h>

#include "base/rank.h"
#include "support/must.h"

static size_t first_ending_above(const struct jl_mappings *mappings, uint64_t address)
{
    return JL_RANK(mappings->sorted.items, mappings->sorted.count, end, address);
}

const struct jl_mapping *jl_mappings_find(const struct jl_mappings *mappings, uint64_t address)
{
    size_t at = first_ending_above(mappings, address);
    if (at == mappings->sorted.count || mappings->sorted.items[at].start > address)
        return NULL;
    return &mappings->sorted.items[at];
}

static bool repeats(const struct jl_mapping *known, const struct jl_mapping *mapping)
{
    return known && known->end >= mapping->end && known->binary == mapping->binary &&
           (!known->binary || known->start - known->offset == mapping->start - mapping->offset);
}

bool jl_mappings_add(struct jl_mappings *mappings, struct jl_mapping mapping)
{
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
    if (first < last && items[first].start < mapping.start) {
        pieces[count] = items[first];
        pieces[count++].end = mapping.start;
    }
    pieces[count++] = mapping;
    if (first < last && items[last - 1].end > mapping.end) {
        pieces[count] = items[last - 1];
        pieces[count].offset += mapping.end - pieces[count].start;
        pieces[count++].start = mapping.end;
    }
    memmove(items + first + count, items + last, (mappings->sorted.count - last) * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    mappings->sorted.count += count - (last - first);
    return replaces_file;
}

void jl_mappings_copy(struct jl_mappings *copy, const struct jl_mappings *original)
{
    size_t count = original->sorted.count;
    copy->sorted.items = jl_must_copy(original->sorted.items, count * sizeof(struct jl_mapping));
    copy->sorted.count = copy->sorted.capacity = count;
}

void jl_mappings_deinit(struct jl_mappings *mappings)
{
    JL_ARRAY_FREE(&mappings->sorted);
}
