/* The report's call tree. Only a fork indents, so that deep stacks stay on the screen. */
#include "support/must.h"
#include "views/sections.h"

enum {
    COMFORTABLE_LINES = 100,
    DEEPEST_INDENT = 60
};

static void invert(const struct jl_tree *calls, struct jl_tree *callers)
{
    JL_MUST(jl_tree_init(callers));
    const struct jl_node *nodes = calls->nodes.items;
    for (uint32_t leaf = 0; leaf < calls->nodes.count; leaf++) {
        uint32_t outermost = 0;
        for (uint32_t node = leaf; node && nodes[leaf].self; node = nodes[node].parent)
            outermost = jl_tree_child(callers, outermost, nodes[node].key);
        callers->nodes.items[outermost].self += nodes[leaf].self;
    }
    JL_MUST(!callers->failed);
    jl_tree_sum(callers);
}

static bool is_shown(const struct jl_tree *tree, uint32_t node, double min_percent)
{
    const struct jl_node *nodes = tree->nodes.items;
    return 100.0 * (double)nodes[node].total >= min_percent * (double)nodes[0].total;
}

static double comfortable_percent(const struct jl_tree *tree)
{
    static const double steps[] = {0.5, 1, 2, 5, 10};
    for (size_t step = 0;; step++) {
        size_t lines = 0;
        for (uint32_t node = 1; node < tree->nodes.count; node++)
            lines += is_shown(tree, node, steps[step]);
        if (lines <= COMFORTABLE_LINES || step + 1 == JL_COUNT_OF(steps))
            return steps[step];
    }
}

static void print_node(const struct jl_terminal *out, const struct jl_hot *hot,
                       const struct jl_node *node, int indent, bool is_branch,
                       const struct jl_report_options *options)
{
    struct jl_call_key key = jl_call_key_of(node);
    char before[DEEPEST_INDENT + 64], after[64] = "";
    bool has_self = node->self && !options->is_inverted;
    snprintf(before, sizeof before, "%7s %7s  %*s", JL_SHARE_TEXT(node->total, hot->samples),
             has_self ? JL_SHARE_TEXT(node->self, hot->samples) : "",
             JL_MIN(indent, DEEPEST_INDENT), is_branch ? "- " : "");
    if (key.tier == JL_TIER_KERNEL || (options->split_tiers && jl_tier_is_generated(key.tier)))
        snprintf(after, sizeof after, "  (%s%s)", jl_tier_name(key.tier),
                 key.is_inlined ? ", inlined" : "");
    jl_print_row(out, before, jl_function_name(hot->profile, key.what), after);
}

static void print_tree(const struct jl_terminal *out, const struct jl_hot *hot,
                       const struct jl_tree *tree, const struct jl_report_options *options)
{
    double least = options->min_percent < 0 ? comfortable_percent(tree) : options->min_percent;
    jl_print_heading(out, "%s, down to %g%% (each line %s the next; a dash starts a branch)",
                     options->is_inverted ? "Inverted call tree" : "Call tree", least,
                     options->is_inverted ? "is called by" : "calls");
    jl_print_line(out, "%7s %7s  %s", "total", options->is_inverted ? "" : "self", "function");
    const struct jl_node *nodes = tree->nodes.items;
    struct {
        int indent;
        uint32_t shown_children;
    } *layout = jl_must_alloc(tree->nodes.count, sizeof *layout);
    for (uint32_t node = 1; node < tree->nodes.count; node++)
        layout[nodes[node].parent].shown_children += is_shown(tree, node, least);
    uint32_t *order = jl_tree_order(tree, NULL, NULL);
    JL_MUST(order);
    for (size_t position = 1; position < tree->nodes.count; position++) {
        uint32_t node = order[position], parent = nodes[node].parent;
        if (!is_shown(tree, node, least))
            continue;
        bool is_branch = layout[parent].shown_children > 1;
        layout[node].indent = layout[parent].indent + 2 * is_branch;
        print_node(out, hot, &nodes[node], layout[node].indent, is_branch, options);
    }
    free(order);
    free(layout);
}

void jl_print_call_tree(const struct jl_terminal *out, const struct jl_hot *hot,
                        const struct jl_report_options *options)
{
    struct jl_call_tree calls;
    jl_hot_call_tree(hot, options->split_tiers ? 0 : JL_GROUP_ALL_TIERS | JL_GROUP_INLINED, &calls);
    struct jl_tree callers = {0};
    if (options->is_inverted)
        invert(&calls.tree, &callers);
    print_tree(out, hot, options->is_inverted ? &callers : &calls.tree, options);
    jl_tree_deinit(&callers);
    jl_call_tree_deinit(&calls);
}
