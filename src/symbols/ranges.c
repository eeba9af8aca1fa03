#include "symbols/ranges.h"

#include <string.h>

#include "base/rank.h"
#include "support/must.h"

enum {
    DIGIT_BITS = 9,
    DIGIT_VALUES = 1 << DIGIT_BITS,
};

void jl_ranges_add(struct jl_ranges *ranges, uint64_t start, uint64_t end, size_t item)
{
    JL_PUSH(&ranges->all, (struct jl_item_range){start, end, (uint32_t)item});
}

static void sort_by_digit(const struct jl_item_range *from, struct jl_item_range *to, size_t count,
                          unsigned shift)
{
    size_t places[DIGIT_VALUES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].start >> shift) % DIGIT_VALUES + 1]++;
    for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].start >> shift) % DIGIT_VALUES]++] = from[i];
}

/* A radix sort: with a hundred thousand symbols, qsort is most of the time to the first name. */
static void sort_by_start(struct jl_ranges *ranges)
{
    struct jl_item_range *items = ranges->all.items;
    size_t count = ranges->all.count;
    uint64_t varying = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= items[i].start ^ items[0].start;
        is_sorted &= items[i - 1].start <= items[i].start;
    }
    if (is_sorted)
        return;
    struct jl_item_range *spare = jl_must_alloc(count, sizeof *spare);
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGIT_VALUES) {
            struct jl_item_range *sorted = spare;
            sort_by_digit(items, sorted, count, shift);
            spare = items;
            items = sorted;
        }
    }
    free(spare);
    ranges->all.items = items;
    ranges->all.capacity = count;
}

static const struct jl_item_range *ending_after(const struct jl_item_range *range, uint64_t address)
{
    for (; range->end <= address; range -= range->enclosing)
        if (!range->enclosing)
            return NULL;
    return range;
}

void jl_ranges_sort(struct jl_ranges *ranges)
{
    sort_by_start(ranges);
    for (size_t i = 0; i < ranges->all.count; i++) {
        struct jl_item_range *range = &ranges->all.items[i];
        const struct jl_item_range *enclosing = i ? ending_after(range - 1, range->end) : NULL;
        range->enclosing = enclosing ? (uint32_t)(range - enclosing) : 0;
    }
}

size_t jl_ranges_rank(const struct jl_ranges *ranges, uint64_t address)
{
    return JL_RANK(ranges->all.items, ranges->all.count, start, address);
}

const struct jl_item_range *jl_ranges_find(const struct jl_ranges *ranges, uint64_t address)
{
    size_t rank = jl_ranges_rank(ranges, address);
    return rank ? ending_after(&ranges->all.items[rank - 1], address) : NULL;
}

void jl_ranges_deinit(struct jl_ranges *ranges)
{
    JL_ARRAY_FREE(&ranges->all);
}
