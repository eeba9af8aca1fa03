#include "views/lines.h"

#include "support/must.h"

static int compare_hottest(const void *left, const void *right)
{
    const struct jl_hot_line *a = left, *b = right;
    if (a->amount != b->amount)
        return a->amount > b->amount ? -1 : 1;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

static void add_line(struct jl_hot_lines *lines, struct jl_map *positions,
                     const struct jl_profile *profile, uint32_t stack, uint64_t amount)
{
    const struct jl_location *location = jl_stack_location(profile, stack);
    struct jl_call call = jl_call_at(profile, location, location->inline_count);
    uint32_t file = call.file ? call.file : profile->functions.items[call.function].file;
    if (!call.line || !file)
        return;
    uint64_t key = jl_hash_pair((uint64_t)file << 32 | call.line, call.function);
    if (!jl_map_get(positions, key) || !lines->items) {
        JL_PUSH(lines, (struct jl_hot_line){call.function, file, call.line});
        JL_MUST(jl_map_put(positions, key, lines->count));
    }
    struct jl_hot_line *line = &lines->items[jl_map_get(positions, key) - 1];
    line->amount += amount;
    line->approximate += location->is_approximate ? amount : 0;
}

static uint32_t without_kernel(const struct jl_profile *profile, uint32_t stack)
{
    while (jl_stack_code(profile, stack)->tier == JL_TIER_KERNEL)
        stack = profile->stacks.items[stack].caller;
    return stack;
}

struct jl_hot_lines jl_find_hot_lines(const struct jl_hot *hot)
{
    const struct jl_profile *profile = hot->profile;
    uint32_t *guest_frames = jl_has_guest(hot) ? jl_find_guest_frames(profile) : NULL;
    uint64_t *amounts = jl_amounts_by_stack(hot);
    struct jl_hot_lines lines = {0};
    struct jl_map positions = {0};
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        if (amounts[stack])
            add_line(&lines, &positions, profile,
                     guest_frames ? guest_frames[stack] : without_kernel(profile, stack),
                     amounts[stack]);
    }
    if (lines.count)
        qsort(lines.items, lines.count, sizeof *lines.items, compare_hottest);
    jl_map_deinit(&positions);
    free(amounts);
    free(guest_frames);
    return lines;
}
