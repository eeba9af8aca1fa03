/*
 * The report's call tree. Only a fork indents, so that deep stacks stay on the screen, and one line
 * stands for a long stretch of recursion.
 */
#include "support/must.h"
#include "views/sections.h"

enum {
    COMFORTABLE_LINES = 100,
    DEEPEST_INDENT = 60,
    FEWEST_FOLDED_FRAMES = 8,
    MAX_NAMES_IN_FOLD = 3
};

/* Of the inverted tree, only the nodes and the approximate totals are filled in. */
static void invert(const struct jl_call_tree *calls, struct jl_call_tree *callers)
{
    JL_MUST(jl_tree_init(&callers->tree));
    const struct jl_node *nodes = calls->tree.nodes.items;
    for (uint32_t leaf = 0; leaf < calls->tree.nodes.count; leaf++) {
        uint32_t outermost = 0;
        uint64_t approximate = jl_approximate_at(calls, leaf).self;
        for (uint32_t node = leaf; node && nodes[leaf].self; node = nodes[node].parent) {
            outermost = jl_tree_child(&callers->tree, outermost, nodes[node].key);
            if (node != leaf && approximate)
                approximate = JL_MIN(approximate, jl_approximate_at(calls, node).total);
            if (approximate)
                JL_MUST(jl_map_put(&callers->approximate_totals, outermost,
                                   jl_approximate_at(callers, outermost).total + approximate));
        }
        callers->tree.nodes.items[outermost].self += nodes[leaf].self;
    }
    JL_MUST(!callers->tree.failed);
    jl_tree_sum(&callers->tree);
}

/* A node that is shown. */
struct line {
    uint32_t node;
    int indent;
    bool is_branch;
    bool is_foldable; /* its function is also further up, and the tree does not fork around it */
};

struct lines {
    struct line *items; /* depth first */
    size_t count, capacity;
};

static bool is_shown(const struct jl_tree *tree, uint32_t node, double min_percent)
{
    const struct jl_node *nodes = tree->nodes.items;
    return 100.0 * (double)nodes[node].total >= min_percent * (double)nodes[0].total;
}

static struct lines lay_out(const struct jl_tree *tree, const uint32_t *order, double min_percent)
{
    const struct jl_node *nodes = tree->nodes.items;
    struct {
        int indent;
        uint32_t shown_children;
    } *layout = jl_must_alloc(tree->nodes.count, sizeof *layout);
    for (uint32_t node = 1; node < tree->nodes.count; node++)
        layout[nodes[node].parent].shown_children += is_shown(tree, node, min_percent);
    struct lines lines = {0};
    struct jl_map open_until = {0}; /* by key: the position after its outermost call's subtree */
    for (size_t position = 1; position < tree->nodes.count; position++) {
        uint32_t node = order[position], parent = nodes[node].parent;
        if (!is_shown(tree, node, min_percent))
            continue;
        bool is_branch = layout[parent].shown_children > 1;
        bool recurs = jl_map_get(&open_until, nodes[node].key) > position;
        if (!recurs)
            JL_MUST(jl_map_put(&open_until, nodes[node].key, position + nodes[node].size));
        layout[node].indent = layout[parent].indent + 2 * is_branch;
        JL_PUSH(&lines, (struct line){node, layout[node].indent, is_branch,
                                      recurs && !is_branch && layout[node].shown_children == 1});
    }
    jl_map_deinit(&open_until);
    free(layout);
    return lines;
}

/* How many lines from this one on are printed as one. */
static size_t frames_in_line(const struct lines *lines, size_t first)
{
    size_t end = first;
    while (end < lines->count && lines->items[end].is_foldable)
        end++;
    return end - first >= FEWEST_FOLDED_FRAMES ? end - first : 1;
}

static double comfortable_percent(const struct jl_tree *tree, const uint32_t *order)
{
    static const double steps[] = {0.5, 1, 2, 5, 10};
    for (size_t step = 0;; step++) {
        struct lines lines = lay_out(tree, order, steps[step]);
        size_t printed = 0;
        for (size_t i = 0; i < lines.count; i += frames_in_line(&lines, i))
            printed++;
        free(lines.items);
        if (printed <= COMFORTABLE_LINES || step + 1 == JL_COUNT_OF(steps))
            return steps[step];
    }
}

struct printer {
    const struct jl_terminal *out;
    const struct jl_hot *hot;
    const struct jl_call_tree *calls;
    const struct jl_report_options *options;
};

/* Gives the total of the first of some lines, and the self of them all. */
static void print_lines_as(const struct printer *printer, const struct line *first, size_t count,
                           const char *name, const char *after)
{
    const struct jl_node *nodes = printer->calls->tree.nodes.items;
    uint64_t total = nodes[first->node].total, self = 0, whole = printer->hot->whole;
    struct jl_approximate part = {0, jl_approximate_at(printer->calls, first->node).total};
    for (size_t i = 0; i < count && !printer->options->is_inverted; i++) {
        self += nodes[first[i].node].self;
        part.self += jl_approximate_at(printer->calls, first[i].node).self;
    }
    char before[DEEPEST_INDENT + 80];
    snprintf(before, sizeof before, "%7s %7s  %*s",
             JL_MARKED_SHARE_TEXT(total, whole, jl_is_approximate(part.total, total)),
             self ? JL_MARKED_SHARE_TEXT(self, whole, jl_is_approximate(part.self, self)) : "",
             JL_MIN(first->indent, DEEPEST_INDENT), first->is_branch ? "- " : "");
    jl_print_row(printer->out, before, name, after);
}

static void print_call(const struct printer *printer, const struct line *line)
{
    struct jl_call_key key = jl_call_key_of(&printer->calls->tree.nodes.items[line->node]);
    char after[64] = "";
    if (key.tier == JL_TIER_KERNEL ||
        (printer->options->split_tiers && jl_tier_is_generated(key.tier)))
        snprintf(after, sizeof after, "  (%s%s)", jl_tier_name(key.tier),
                 key.is_inlined ? ", inlined" : "");
    print_lines_as(printer, line, 1, jl_function_name(printer->hot->profile, key.what), after);
}

static void print_fold(const struct printer *printer, const struct line *first, size_t count)
{
    char *text = jl_must_format("[%s more frames of", JL_COUNT_TEXT(count));
    struct jl_map is_met = {0};
    size_t functions = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t function = jl_call_key_of(&printer->calls->tree.nodes.items[first[i].node]).what;
        if (jl_map_get(&is_met, function))
            continue;
        JL_MUST(jl_map_put(&is_met, function, true));
        if (++functions > MAX_NAMES_IN_FOLD)
            continue;
        char *longer = jl_must_format("%s%s %s", text, functions > 1 ? "," : "",
                                      jl_function_name(printer->hot->profile, function));
        free(text);
        text = longer;
    }
    char after[48] = "]";
    if (functions > MAX_NAMES_IN_FOLD)
        snprintf(after, sizeof after, " and %zu more]", functions - MAX_NAMES_IN_FOLD);
    print_lines_as(printer, first, count, text, after);
    jl_map_deinit(&is_met);
    free(text);
}

static void print_tree(const struct printer *printer)
{
    const struct jl_report_options *options = printer->options;
    const struct jl_tree *tree = &printer->calls->tree;
    uint32_t *order = jl_tree_order(tree, NULL, NULL);
    JL_MUST(order);
    double least =
        options->min_percent < 0 ? comfortable_percent(tree, order) : options->min_percent;
    jl_print_heading(printer->out,
                     "%s, down to %g%% (each line %s the next; a dash starts a branch)",
                     options->is_inverted ? "Inverted call tree" : "Call tree", least,
                     options->is_inverted ? "is called by" : "calls");
    jl_print_line(printer->out, "%7s %7s  %s", "total", options->is_inverted ? "" : "self",
                  "function");
    struct lines lines = lay_out(tree, order, least);
    for (size_t i = 0, count; i < lines.count; i += count) {
        count = frames_in_line(&lines, i);
        if (count > 1)
            print_fold(printer, &lines.items[i], count);
        else
            print_call(printer, &lines.items[i]);
    }
    free(lines.items);
    free(order);
}

void jl_print_call_tree(const struct jl_terminal *out, const struct jl_hot *hot,
                        const struct jl_report_options *options)
{
    struct jl_call_tree calls, callers = {0};
    jl_hot_call_tree(hot, options->split_tiers ? 0 : JL_GROUP_ALL_TIERS | JL_GROUP_INLINED, &calls);
    if (options->is_inverted)
        invert(&calls, &callers);
    print_tree(&(struct printer){out, hot, options->is_inverted ? &callers : &calls, options});
    jl_call_tree_deinit(&callers);
    jl_call_tree_deinit(&calls);
}
