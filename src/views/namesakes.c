#include "views/namesakes.h"

#include "base/text.h"
#include "support/must.h"
#include "views/filter.h"
#include "views/fingerprints.h"
#include "views/merging.h"

struct namesake {
    char *name, *file; /* copies, since new names move a profile's text */
    size_t side;
    uint32_t function;
    double share;
    struct namesake *leader; /* the first of those that stay together */
    bool leads_other_files;
};

struct namesakes {
    struct namesake *items;
    size_t count, capacity;
};

static void list_functions(struct namesakes *all, const struct jl_profile *profile, size_t side)
{
    bool *is_sampled = jl_sampled_functions(profile);
    uint64_t *keys = jl_must_alloc(profile->functions.count, sizeof *keys);
    for (size_t row = 1; row < profile->functions.count; row++)
        keys[row] = 1; /* only the sums are used */
    struct jl_fingerprints prints;
    jl_fingerprints_init(&prints, profile, keys, is_sampled);
    for (uint32_t row = 1; row < profile->functions.count; row++) {
        const char *name = jl_profile_text(profile, profile->functions.items[row].name);
        const char *path = jl_profile_text(profile, profile->functions.items[row].file);
        if (is_sampled[row] && *name)
            JL_PUSH(all,
                    (struct namesake){jl_must_strdup(name), jl_must_strdup(jl_base_name(path)),
                                      side, row, prints.of_function[row].shares[JL_TRAIT_CALLER]});
    }
    jl_fingerprints_deinit(&prints);
    free(keys);
    free(is_sampled);
}

static int compare_namesakes(const void *left, const void *right)
{
    const struct namesake *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->file, b->file);
    return order ? order : (int)a->side - (int)b->side;
}

/* Gives each of one name its leader, which gets their shares. Returns the heaviest leader. */
static const struct namesake *choose_leaders(struct namesake *first, const struct namesake *end)
{
    struct namesake *of_moved = NULL, *heaviest = first;
    for (struct namesake *next = first; first < end; first = next) {
        while (next < end && strcmp(next->file, first->file) == 0)
            next++;
        bool is_in_both = first->side != next[-1].side;
        of_moved = of_moved || is_in_both ? of_moved : first;
        struct namesake *leader = is_in_both ? first : of_moved;
        leader->leads_other_files = leader != first;
        for (struct namesake *member = first; member < next; member++) {
            member->leader = leader;
            leader->share += member == leader ? 0 : member->share;
        }
        heaviest = leader->share > heaviest->share ? leader : heaviest;
    }
    return heaviest;
}

static uint32_t function_with_file(struct jl_profile *profile, const struct namesake *member)
{
    const char *file = member->leader->leads_other_files ? "other files" : member->leader->file;
    char *name = jl_must_format("%s [%s]", member->name, *file ? file : "no file");
    struct jl_function function = profile->functions.items[member->function];
    function.name = jl_profile_string(profile, name);
    free(name);
    return jl_profile_function(profile, function);
}

void jl_part_namesakes(struct jl_profile *before, struct jl_profile *after,
                       const struct jl_stemmer *stemmer)
{
    struct jl_profile *profiles[] = {before, after};
    uint32_t *new_rows[JL_COUNT_OF(profiles)];
    struct namesakes all = {0};
    for (size_t side = 0; side < JL_COUNT_OF(profiles); side++) {
        new_rows[side] = jl_must_alloc(profiles[side]->functions.count, sizeof(uint32_t));
        list_functions(&all, profiles[side], side);
    }
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, compare_namesakes);
    for (size_t first = 0, next = 0; first < all.count; first = next) {
        while (next < all.count && strcmp(all.items[next].name, all.items[first].name) == 0)
            next++;
        const struct namesake *heaviest = choose_leaders(all.items + first, all.items + next);
        for (const struct namesake *one = all.items + first; one < all.items + next; one++)
            if (one->leader != heaviest && !jl_stem_of(stemmer, one->name).is_numbered)
                new_rows[one->side][one->function] = function_with_file(profiles[one->side], one);
    }
    for (size_t side = 0; side < JL_COUNT_OF(profiles); side++) {
        jl_replace_functions(profiles[side], new_rows[side]);
        free(new_rows[side]);
    }
    for (size_t i = 0; i < all.count; i++) {
        free(all.items[i].name);
        free(all.items[i].file);
    }
    JL_ARRAY_FREE(&all);
}
