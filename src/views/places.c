#include "views/places.h"

#include "support/must.h"

/* The samples that have one stack. */
struct batch {
    uint32_t stack;
    uint64_t weight;
    bool is_approximate; /* the frame in hand is */
};

static void count_place(struct jl_places *places, uint64_t key, struct batch batch, bool is_self)
{
    size_t position = (size_t)jl_map_get(&places->positions, key);
    if (!position || !places->items) {
        JL_PUSH(places, (struct jl_hot_place){key});
        position = places->count;
        JL_MUST(jl_map_put(&places->positions, key, position));
    }
    struct jl_hot_place *place = &places->items[position - 1];
    place->self += is_self ? batch.weight : 0;
    place->total += place->latest_stack == batch.stack ? 0 : batch.weight;
    place->approximate +=
        place->latest_stack != batch.stack && batch.is_approximate ? batch.weight : 0;
    place->latest_stack = batch.stack;
}

static void count_batch(struct jl_function_places *places, const struct jl_profile *profile,
                        uint32_t function, struct batch batch)
{
    bool has_line = false;
    for (uint32_t stack = batch.stack; stack; stack = profile->stacks.items[stack].caller) {
        const struct jl_location *location = jl_stack_location(profile, stack);
        bool is_running = stack == batch.stack, is_here = false;
        batch.is_approximate = location->is_approximate;
        for (uint32_t level = 0; level <= location->inline_count; level++) {
            struct jl_call call = jl_call_at(profile, location, level);
            is_here |= call.function == function;
            has_line |= call.function == function && call.line;
            if (call.function == function && call.line)
                count_place(
                    &places->lines,
                    (uint64_t)(call.file ? call.file : profile->functions.items[function].file)
                            << 32 |
                        call.line,
                    batch, is_running && level == location->inline_count);
        }
        if (is_here) {
            places->has_approximate |= location->is_approximate;
            count_place(&places->codes, location->code, batch, is_running);
            count_place(&places->locations, profile->stacks.items[stack].location, batch,
                        is_running);
        }
    }
    places->with_line += has_line ? batch.weight : 0;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_key(const void *left, const void *right, void *unused)
{
    (void)unused;
    return compare_numbers(((const struct jl_hot_place *)left)->key,
                           ((const struct jl_hot_place *)right)->key);
}

static int by_total(const void *left, const void *right, void *unused)
{
    const struct jl_hot_place *a = left, *b = right;
    return a->total != b->total ? compare_numbers(b->total, a->total) : by_key(a, b, unused);
}

static int by_instruction(const void *left, const void *right, void *locations)
{
    const struct jl_location *a =
        (const struct jl_location *)locations + ((const struct jl_hot_place *)left)->key;
    const struct jl_location *b =
        (const struct jl_location *)locations + ((const struct jl_hot_place *)right)->key;
    return compare_numbers((uint64_t)a->code << 32 | a->offset,
                           (uint64_t)b->code << 32 | b->offset);
}

static void sort_places(struct jl_places *places,
                        int (*compare)(const void *, const void *, void *), void *context)
{
    jl_map_deinit(&places->positions);
    if (places->count)
        qsort_r(places->items, places->count, sizeof *places->items, compare, context);
}

void jl_function_places_init(struct jl_function_places *places, const struct jl_hot *hot,
                             uint32_t function)
{
    const struct jl_profile *profile = hot->profile;
    *places = (struct jl_function_places){0};
    uint64_t *weights = jl_amounts_by_stack(hot);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        if (weights[stack])
            count_batch(places, profile, function, (struct batch){stack, weights[stack]});
    }
    free(weights);
    sort_places(&places->lines, by_key, NULL);
    sort_places(&places->codes, by_total, NULL);
    sort_places(&places->locations, by_instruction, profile->locations.items);
}

void jl_function_places_deinit(struct jl_function_places *places)
{
    free(places->lines.items);
    free(places->codes.items);
    free(places->locations.items);
}
