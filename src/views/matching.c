#include "views/matching.h"

#include "base/text.h"
#include "support/must.h"
#include "views/alignment.h"
#include "views/filter.h"
#include "views/fingerprints.h"
#include "views/merging.h"
#include "views/namesakes.h"
#include "views/stems.h"

enum {
    FEWEST_TELLING_SAMPLES = 5,
    MAX_ALIGNED = 1000 /* of one stem on a side; lighter ones go by their names */
};

/* The similarity that a pair needs: where it may well be, and where the lines speak against it. */
static const double least_similarity = 0.45, least_similarity_elsewhere = 0.8;
static const double bonus_for_place = 0.1;

/* A sampled function of one side. */
struct match_candidate {
    uint32_t function, line;
    const char *name;
    uint64_t name_key, file_key; /* hashes; the file's is of its last part, or 0 */
    struct jl_stem stem;
    const struct jl_fingerprint *print;
    bool is_telling; /* it has enough samples for its fingerprint to mean something */
    struct match_candidate *namesake, *partner; /* on the other side */
    struct match_candidate *twin; /* on this side: the other side has the two as one function */
    uint64_t group, order;        /* only those of one group can be paired */
};

struct match_side {
    struct jl_profile *profile;
    JL_ARRAY(struct match_candidate) candidates;
    struct jl_map by_name, files;
    struct jl_fingerprints prints;
};

static uint64_t hash_of(const char *text)
{
    return *text ? jl_hash_bytes(text, strlen(text)) | 1 : 0;
}

static void list_candidates(struct match_side *side, const struct jl_stemmer *stemmer)
{
    const struct jl_profile *profile = side->profile;
    bool *is_sampled = jl_sampled_functions(profile);
    for (uint32_t row = 1; row < profile->functions.count; row++) {
        const struct jl_function *function = &profile->functions.items[row];
        const char *name = jl_profile_text(profile, function->name);
        const char *file = jl_base_name(jl_profile_text(profile, function->file));
        if (is_sampled[row] && *name)
            JL_PUSH(&side->candidates,
                    (struct match_candidate){row, function->line, name, hash_of(name),
                                             hash_of(file), jl_stem_of(stemmer, name)});
    }
    for (size_t i = 0; i < side->candidates.count; i++) {
        struct match_candidate *candidate = &side->candidates.items[i];
        JL_MUST(jl_map_put(&side->by_name, candidate->name_key, (uintptr_t)candidate));
        JL_MUST(jl_map_put(&side->files, candidate->file_key, true));
    }
    free(is_sampled);
}

/* Plain names that both sides have are paired at once. The others get fingerprints. */
static void pair_plain_names(struct match_side *side, const struct match_side *other)
{
    size_t count = side->profile->functions.count;
    uint64_t *keys = jl_must_alloc(count, sizeof *keys);
    bool *is_open = jl_must_alloc(count, sizeof *is_open);
    for (size_t i = 0; i < side->candidates.count; i++) {
        struct match_candidate *candidate = &side->candidates.items[i];
        candidate->namesake = jl_map_get_pointer(&other->by_name, candidate->name_key);
        candidate->partner = candidate->stem.is_numbered ? NULL : candidate->namesake;
        keys[candidate->function] = candidate->stem.key;
        is_open[candidate->function] = !candidate->partner;
    }
    jl_fingerprints_init(&side->prints, side->profile, keys, is_open);
    for (size_t i = 0; i < side->candidates.count; i++) {
        struct match_candidate *candidate = &side->candidates.items[i];
        candidate->print = &side->prints.of_function[candidate->function];
        candidate->is_telling = candidate->print->shares[JL_TRAIT_CALLER] * side->prints.samples >=
                                FEWEST_TELLING_SAMPLES;
    }
    free(is_open);
    free(keys);
}

/*
 * Where a function of before should now begin, if the named ones around it have moved as one.
 * Otherwise 0.
 */
static int64_t expected_line(const struct match_side *before,
                             const struct match_candidate *function)
{
    const struct match_candidate *above = NULL, *below = NULL;
    for (size_t i = 0; i < before->candidates.count && function->line; i++) {
        const struct match_candidate *anchor = &before->candidates.items[i];
        if (anchor->stem.is_numbered || !anchor->namesake || !anchor->line ||
            !anchor->namesake->line || anchor->file_key != function->file_key)
            continue;
        if (anchor->line <= function->line)
            above = above && above->line > anchor->line ? above : anchor;
        else
            below = below && below->line < anchor->line ? below : anchor;
    }
    int64_t shift = above ? (int64_t)above->namesake->line - above->line : 0;
    return below && (int64_t)below->namesake->line - below->line == shift ? function->line + shift
                                                                          : 0;
}

/* Some candidates of one side that are in one group. */
struct members {
    struct match_candidate **items;
    size_t count, capacity;
};

static int compare_by_order(const void *left, const void *right)
{
    const struct match_candidate *a = *(struct match_candidate *const *)left;
    const struct match_candidate *b = *(struct match_candidate *const *)right;
    return a->order != b->order ? (a->order < b->order ? -1 : 1) : strcmp(a->name, b->name);
}

static int compare_by_group_and_size(const void *left, const void *right)
{
    const struct match_candidate *a = *(struct match_candidate *const *)left;
    const struct match_candidate *b = *(struct match_candidate *const *)right;
    double ours = a->print->shares[JL_TRAIT_CALLER], theirs = b->print->shares[JL_TRAIT_CALLER];
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return ours != theirs ? (ours > theirs ? -1 : 1) : strcmp(a->name, b->name);
}

static void join(struct match_candidate *before, struct match_candidate *after)
{
    before->partner = after;
    after->partner = before;
}

/*
 * Anonymous functions that begin on one line have one name, as do a module and a callback on its
 * first line. An edit can part them.
 */
static void find_twins(struct members members)
{
    for (size_t i = 0; i < members.count; i++) {
        struct match_candidate *single = members.items[i];
        for (size_t j = 0; j < members.count && !single->partner && !single->twin; j++) {
            struct match_candidate *other = members.items[j];
            if (other->partner && single->is_telling && single->line && single->stem.is_anonymous &&
                jl_completes_callers(single->print, other->print, other->partner->print))
                single->twin = other;
        }
    }
}

/* Above 0 if the two may be one function. */
static double score_of(const struct match_candidate *old, const struct match_candidate *new,
                       int64_t expected)
{
    bool is_in_place = expected ? new->line == expected : new == old->namesake;
    if (!(is_in_place && old->stem.is_numbered) && !(old->is_telling && new->is_telling))
        return 0;
    double similarity = jl_similarity(old->print, new->print);
    bool needs_proof = !old->stem.is_numbered || (expected && !is_in_place);
    if (needs_proof && similarity < least_similarity_elsewhere)
        return 0;
    return similarity - least_similarity + is_in_place * bonus_for_place;
}

static void align_group(const struct match_side *before, struct members rows,
                        struct members columns)
{
    qsort(rows.items, rows.count, sizeof(struct match_candidate *), compare_by_order);
    qsort(columns.items, columns.count, sizeof(struct match_candidate *), compare_by_order);
    double *scores = jl_must_alloc(rows.count * columns.count, sizeof *scores);
    for (size_t row = 0; row < rows.count; row++) {
        int64_t line = expected_line(before, rows.items[row]);
        for (size_t column = 0; column < columns.count; column++)
            scores[row * columns.count + column] =
                score_of(rows.items[row], columns.items[column], line);
    }
    size_t *column_of = jl_align(scores, rows.count, columns.count);
    for (size_t row = 0; row < rows.count; row++)
        if (column_of[row])
            join(rows.items[row], columns.items[column_of[row] - 1]);
    find_twins(rows);
    find_twins(columns);
    free(column_of);
    free(scores);
}

/*
 * Numbered names are grouped by stem and file, where files that only one side has count as one.
 * Plain names that only one side has are grouped by the place where they begin.
 */
static struct members group_candidates(struct match_side *side, const struct match_side *other)
{
    struct members all = {0};
    for (size_t i = 0; i < side->candidates.count; i++) {
        struct match_candidate *candidate = &side->candidates.items[i];
        uint64_t file = jl_map_get(&other->files, candidate->file_key) ? candidate->file_key : 0;
        bool is_numbered = candidate->stem.is_numbered;
        if (candidate->partner || !(is_numbered || (file && candidate->line)))
            continue;
        candidate->group = is_numbered ? jl_hash_pair(candidate->stem.key, file)
                                       : jl_hash_pair(file, candidate->line);
        candidate->order = candidate->line ? candidate->line : candidate->stem.number;
        JL_PUSH(&all, candidate);
    }
    if (all.count)
        qsort(all.items, all.count, sizeof(struct match_candidate *), compare_by_group_and_size);
    return all;
}

/* Moves past the members of groups up to this one, and gives the heaviest of its own. */
static struct members take_group(const struct members *all, size_t *next, uint64_t group)
{
    while (*next < all->count && all->items[*next]->group < group)
        ++*next;
    size_t first = *next;
    while (*next < all->count && all->items[*next]->group == group)
        ++*next;
    return (struct members){all->items + first, JL_MIN(*next - first, MAX_ALIGNED)};
}

static bool is_free(const struct match_candidate *candidate)
{
    return candidate && !candidate->partner && !candidate->twin;
}

static void pair_the_rest(struct match_side *before, struct match_side *after)
{
    struct members old = group_candidates(before, after), new = group_candidates(after, before);
    for (size_t next_old = 0, next_new = 0; next_old < old.count && next_new < new.count;) {
        uint64_t group = old.items[next_old]->group;
        struct members rows = take_group(&old, &next_old, group);
        struct members columns = take_group(&new, &next_new, group);
        if (columns.count)
            align_group(before, rows, columns);
    }
    for (size_t i = 0; i < old.count; i++) {
        struct match_candidate *candidate = old.items[i];
        if (is_free(candidate) && is_free(candidate->namesake))
            join(candidate, candidate->namesake);
    }
    free(old.items);
    free(new.items);
}

static void merge_twins(const struct match_side *side)
{
    uint32_t *new_rows = jl_must_alloc(side->profile->functions.count, sizeof *new_rows);
    for (size_t i = 0; i < side->candidates.count; i++) {
        const struct match_candidate *candidate = &side->candidates.items[i];
        new_rows[candidate->function] = candidate->twin ? candidate->twin->function : 0;
    }
    jl_replace_functions(side->profile, new_rows);
    free(new_rows);
}

static void rename_functions(const struct match_side *before, struct jl_map *old_names)
{
    struct jl_profile *profile = before->profile;
    uint32_t *new_rows = jl_must_alloc(profile->functions.count, sizeof *new_rows);
    for (size_t i = 0; i < before->candidates.count; i++) {
        const struct match_candidate *candidate = &before->candidates.items[i];
        if (candidate->partner == candidate->namesake || candidate->twin)
            continue;
        /* With no partner, its name now belongs to another function. */
        char *name = candidate->partner ? jl_must_strdup(candidate->partner->name)
                                        : jl_must_format("%s [before]", candidate->name);
        struct jl_function function = profile->functions.items[candidate->function];
        uint32_t old_name = function.name;
        function.name = jl_profile_string(profile, name);
        uint32_t row = new_rows[candidate->function] = jl_profile_function(profile, function);
        JL_MUST(!old_names || !candidate->partner || jl_map_put(old_names, row, old_name));
        free(name);
    }
    jl_replace_functions(profile, new_rows);
    free(new_rows);
}

void jl_match_functions(struct jl_profile *before, struct jl_profile *after,
                        struct jl_map *old_names)
{
    struct match_side sides[] = {{before}, {after}};
    struct jl_stemmer stemmer;
    jl_stemmer_init(&stemmer);
    jl_part_namesakes(before, after, &stemmer);
    for (size_t i = 0; i < JL_COUNT_OF(sides); i++) {
        jl_merge_functions_by_name(sides[i].profile);
        list_candidates(&sides[i], &stemmer);
    }
    jl_stemmer_deinit(&stemmer);
    pair_plain_names(&sides[0], &sides[1]);
    pair_plain_names(&sides[1], &sides[0]);
    pair_the_rest(&sides[0], &sides[1]);
    merge_twins(&sides[0]);
    merge_twins(&sides[1]);
    rename_functions(&sides[0], old_names);
    for (size_t i = 0; i < JL_COUNT_OF(sides); i++) {
        free(sides[i].candidates.items);
        jl_map_deinit(&sides[i].by_name);
        jl_map_deinit(&sides[i].files);
        jl_fingerprints_deinit(&sides[i].prints);
    }
}
