#include "views/hot.h"

#include <stdio.h>

#include "base/text.h"
#include "support/must.h"

uint64_t *jl_amounts_by_stack(const struct jl_hot *hot)
{
    uint64_t *amounts = jl_must_alloc(hot->profile->stacks.count, sizeof *amounts);
    for (const struct jl_track *track = hot->tracks; track < hot->tracks + hot->track_count;
         track++) {
        for (size_t i = 0; i < track->length; i++)
            amounts[track->samples[i]->stack] += jl_sample_weight(track, track->samples[i]);
    }
    return amounts;
}

void jl_hot_call_tree(const struct jl_hot *hot, unsigned grouping, struct jl_call_tree *calls)
{
    JL_MUST(jl_call_tree_init(calls, hot->profile, grouping));
    for (size_t i = 0; i < hot->track_count; i++)
        jl_call_tree_add(calls, 0, &hot->tracks[i]);
    JL_MUST(!calls->tree.failed);
    jl_tree_sum(&calls->tree);
}

/* What is known of a node once the depth-first walk has reached it. */
struct visit {
    uint32_t end;        /* the position after its subtree */
    uint32_t outer_node; /* the nearest caller that is the same function */
    uint32_t guest_node; /* the innermost frame, itself included, of the guest language */
};

struct function_walk {
    struct jl_hot *hot;
    const struct jl_node *nodes;
    const uint32_t *order; /* the heaviest child follows its parent */
    struct visit *visits;
    struct {
        uint32_t row, latest_node; /* row counts from 1 */
    } * functions;
};

static struct jl_hot_function *row_of(struct function_walk *walk, const struct jl_node *node)
{
    uint32_t function = jl_call_key_of(node).what;
    if (!walk->functions[function].row) {
        JL_PUSH(&walk->hot->functions, (struct jl_hot_function){function, node->depth});
        walk->functions[function].row = (uint32_t)walk->hot->functions.count;
    }
    return &walk->hot->functions.items[walk->functions[function].row - 1];
}

static void count_total(struct function_walk *walk, uint32_t number, uint32_t position)
{
    const struct jl_node *node = &walk->nodes[number];
    struct jl_call_key key = jl_call_key_of(node);
    uint32_t outer = walk->functions[key.what].latest_node;
    while (outer && walk->visits[outer].end <= position)
        outer = walk->visits[outer].outer_node;
    walk->visits[number].end = position + node->size;
    walk->visits[number].outer_node = outer;
    walk->functions[key.what].latest_node = number;

    struct jl_hot_function *row = row_of(walk, node);
    row->total_by_tier[key.tier] += node->total;
    if (outer) {
        row->total_by_tier[jl_call_key_of(&walk->nodes[outer]).tier] -= node->total;
        return;
    }
    row->total += node->total;
    row->passed_on += node->size > 1 ? walk->nodes[walk->order[position + 1]].total : 0;
}

static void count_self(struct function_walk *walk, uint32_t number)
{
    const struct jl_node *node = &walk->nodes[number];
    enum jl_tier tier = jl_call_key_of(node).tier;
    struct jl_hot_function *row = row_of(walk, node);
    row->self += node->self;
    row->self_by_tier[tier] += node->self;
    walk->hot->by_tier[tier] += node->self;

    bool is_guest = jl_is_guest(walk->hot->profile, row->function, tier);
    uint32_t guest = is_guest ? number : walk->visits[node->parent].guest_node;
    walk->visits[number].guest_node = guest;
    if (!guest)
        return;
    *(is_guest ? &walk->hot->in_guests : &walk->hot->under_guests) += node->self;
    row = row_of(walk, &walk->nodes[guest]);
    row->as_guest += node->self;
    if (jl_call_key_of(&walk->nodes[guest]).tier == JL_TIER_INTERPRETED)
        row->interpreting += node->self;
}

static int compare_by_self(const void *left, const void *right)
{
    const struct jl_hot_function *a = left, *b = right;
    if (a->self != b->self)
        return a->self > b->self ? -1 : 1;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return (a->function > b->function) - (a->function < b->function);
}

/* A mark is no function, but is listed when it is all that a stack holds. */
static void set_marks_aside(struct jl_hot *hot)
{
    size_t kept = 0;
    for (size_t i = 0; i < hot->functions.count; i++) {
        const struct jl_hot_function *row = &hot->functions.items[i];
        if (row->self || !row->total_by_tier[JL_TIER_MARK])
            hot->functions.items[kept++] = *row;
        else
            JL_PUSH(&hot->marks, *row);
    }
    hot->functions.count = kept;
}

static void count_functions(struct jl_hot *hot)
{
    struct jl_call_tree calls;
    jl_hot_call_tree(hot, JL_GROUP_INLINED, &calls);
    uint32_t *order = jl_tree_order(&calls.tree, NULL, NULL);
    JL_MUST(order);
    struct function_walk walk = {hot, calls.tree.nodes.items, order};
    walk.visits = jl_must_alloc(calls.tree.nodes.count, sizeof *walk.visits);
    walk.functions = jl_must_alloc(hot->profile->functions.count, sizeof *walk.functions);
    hot->by_tier[JL_TIER_MARK] = walk.nodes[0].self;
    for (uint32_t position = 1; position < calls.tree.nodes.count; position++) {
        count_total(&walk, order[position], position);
        count_self(&walk, order[position]);
        struct jl_hot_function *row = row_of(&walk, &walk.nodes[order[position]]);
        struct jl_approximate part = jl_approximate_at(&calls, order[position]);
        row->approximate.self += part.self;
        row->approximate.total = JL_MIN(row->approximate.total + part.total, row->total);
    }
    set_marks_aside(hot);
    if (hot->functions.count)
        qsort(hot->functions.items, hot->functions.count, sizeof *hot->functions.items,
              compare_by_self);
    free(walk.functions);
    free(walk.visits);
    free(order);
    jl_call_tree_deinit(&calls);
}

void jl_hot_list_init(struct jl_hot_list *list, const struct jl_profile *profile)
{
    *list = (struct jl_hot_list){0};
    JL_MUST(jl_tracks_init(&list->tracks, profile, JL_TRACK_PER_THREAD));
    for (size_t i = 0; i < list->tracks.count; i++) {
        const struct jl_track *track = &list->tracks.items[i];
        if (!list->count || list->items[list->count - 1].series != track->series)
            JL_PUSH(list, (struct jl_hot){profile, track->series, .tracks = track});
        struct jl_hot *hot = &list->items[list->count - 1];
        hot->track_count++;
        hot->samples += track->count;
        hot->weight += track->weight;
        hot->whole += jl_track_weight(track);
    }
    for (size_t i = 0; i < list->count; i++)
        count_functions(&list->items[i]);
}

void jl_hot_list_deinit(struct jl_hot_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].functions.items);
        free(list->items[i].marks.items);
    }
    free(list->items);
    jl_tracks_deinit(&list->tracks);
}

struct jl_earlier_names jl_earlier_names(const struct jl_profile *profile,
                                         const struct jl_track *track)
{
    struct jl_earlier_names names = {0};
    struct jl_map is_listed = {0};
    uint32_t last = profile->threads.items[track->thread].name;
    for (size_t i = 0; i < track->length; i++) {
        uint32_t name = profile->threads.items[track->samples[i]->thread].name;
        if (name && name != last && !jl_map_get(&is_listed, name)) {
            JL_MUST(jl_map_put(&is_listed, name, true));
            JL_PUSH(&names, jl_profile_text(profile, name));
        }
    }
    jl_map_deinit(&is_listed);
    return names;
}

const char *jl_line_place(const struct jl_profile *profile, uint32_t file, uint32_t line,
                          char *text, size_t capacity)
{
    const char *name = jl_base_name(jl_profile_text(profile, file));
    size_t length = jl_text_clean_copy(text, capacity - sizeof ":4294967295", name, strlen(name));
    if (line)
        snprintf(text + length, capacity - length, ":%u", (unsigned)line);
    return text;
}

const char *jl_place_after_name(const struct jl_profile *profile, uint32_t function, char *text,
                                size_t capacity)
{
    jl_function_place(profile, function, text, capacity);
    if (profile->functions.items[function].file &&
        jl_ends_with(jl_function_name(profile, function), text))
        *text = 0;
    return text;
}

const char *jl_function_place(const struct jl_profile *profile, uint32_t function, char *text,
                              size_t capacity)
{
    const struct jl_function *row = &profile->functions.items[function];
    uint32_t path = row->file ? row->file : profile->modules.items[row->module].path;
    return jl_line_place(profile, path, row->file ? row->line : 0, text, capacity);
}
