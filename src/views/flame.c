#include "views/flame.h"

#include "base/text.h"
#include "support/must.h"
#include "views/formats.h"

/* In pixels. */
enum {
    PAGE_WIDTH = 1200,
    MARGIN = 10,
    GRAPH_WIDTH = PAGE_WIDTH - 2 * MARGIN,
    ROW_HEIGHT = 16,
    PAGE_HEADING = 52,
    GRAPH_HEADING = 30,
    TEXT_INSET = 3
};
static const double character_width = 6.7, narrowest_frame = 0.2;

void jl_flame_init(struct jl_flame *flame)
{
    *flame = (struct jl_flame){.names = jl_profile_create()};
    JL_MUST(flame->names && jl_tree_init(&flame->tree));
    JL_PUSH(&flame->frames, (struct jl_flame_frame){.tier = JL_TIER_COUNT});
}

void jl_flame_deinit(struct jl_flame *flame)
{
    free(flame->title);
    free(flame->frames.items);
    jl_tree_deinit(&flame->tree);
    jl_profile_destroy(flame->names);
}

uint32_t jl_flame_child(struct jl_flame *flame, uint32_t parent, const char *name)
{
    uint32_t node = jl_tree_child(&flame->tree, parent, jl_profile_string(flame->names, name));
    JL_MUST(!flame->tree.failed && !flame->names->failed);
    if (node == flame->frames.count)
        JL_PUSH(&flame->frames, (struct jl_flame_frame){.tier = JL_TIER_COUNT});
    return node;
}

static uint32_t add_call(struct jl_flame *flame, uint32_t caller, const struct jl_profile *profile,
                         const struct jl_node *call, bool split_tiers)
{
    struct jl_call_key key = jl_call_key_of(call);
    char *name = jl_frame_name(profile, (struct jl_call){key.what, .tier = key.tier}, split_tiers);
    uint32_t node = jl_flame_child(flame, caller, name);
    free(name);
    struct jl_flame_frame *frame = &flame->frames.items[node];
    if (call->total > frame->tier_weight) {
        frame->tier_weight = call->total;
        frame->tier = key.tier;
        frame->is_inlined = key.is_inlined;
    }
    return node;
}

void jl_flame_add(struct jl_flame *flame, const struct jl_call_tree *calls, enum jl_side side,
                  double scale, bool split_tiers)
{
    uint32_t *places = jl_must_alloc(calls->tree.nodes.count, sizeof *places);
    for (size_t i = 1; i < calls->tree.nodes.count; i++) {
        const struct jl_node *call = &calls->tree.nodes.items[i];
        places[i] = call->depth == 1
                        ? (uint32_t)call->key
                        : add_call(flame, places[call->parent], calls->profile, call, split_tiers);
        flame->tree.nodes.items[places[i]].self += (uint64_t)((double)call->self * scale);
        flame->frames.items[places[i]].weights[side] += call->total;
        struct jl_approximate part = jl_approximate_at(calls, (uint32_t)i);
        flame->frames.items[places[i]].approximate += JL_MAX(part.self, part.total);
    }
    free(places);
}

static double width_of(const struct jl_flame *flame, uint32_t node)
{
    const struct jl_node *nodes = flame->tree.nodes.items;
    return nodes[0].total ? GRAPH_WIDTH * (double)nodes[node].total / (double)nodes[0].total : 0;
}

static unsigned height_of(const struct jl_flame *flame)
{
    uint32_t deepest = 0;
    for (uint32_t node = 0; node < flame->tree.nodes.count; node++) {
        if (width_of(flame, node) >= narrowest_frame)
            deepest = JL_MAX(deepest, flame->tree.nodes.items[node].depth);
    }
    return GRAPH_HEADING + (deepest + 1) * ROW_HEIGHT;
}

static int compare_names(const void *left, const void *right, void *names)
{
    return strcmp(jl_profile_text(names, *(const uint32_t *)left),
                  jl_profile_text(names, *(const uint32_t *)right));
}

static uint64_t rank_by_name(const void *ranks, const struct jl_node *node)
{
    return ((const uint32_t *)ranks)[node->key];
}

/* Alphabetical, so that a frame keeps its place from one graph to the next. */
static uint32_t *order_by_name(const struct jl_flame *flame)
{
    size_t count = flame->names->strings.count;
    uint32_t *sorted = jl_must_alloc(count, sizeof *sorted);
    uint32_t *ranks = jl_must_alloc(count, sizeof *ranks);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = i;
    qsort_r(sorted, count, sizeof *sorted, compare_names, flame->names);
    for (uint32_t i = 0; i < count; i++)
        ranks[sorted[i]] = i;
    uint32_t *order = jl_tree_order(&flame->tree, rank_by_name, ranks);
    JL_MUST(order);
    free(ranks);
    free(sorted);
    return order;
}

static void write_label(struct jl_sink *sink, const char *name, double width)
{
    char label[GRAPH_WIDTH];
    size_t room = (size_t)((width - 2 * TEXT_INSET) / character_width), length = strlen(name);
    jl_text_clean_copy(label, (length > room ? room - 2 : room) + 1, name, length);
    jl_sink_markup(sink, label);
    jl_sink_text(sink, length > room ? ".." : "");
}

static void write_frame(struct jl_sink *sink, const struct jl_flame *flame, uint32_t node, double x,
                        unsigned y)
{
    uint32_t key = (uint32_t)flame->tree.nodes.items[node].key;
    const char *name = node ? jl_profile_text(flame->names, key) : "all";
    double width = width_of(flame, node);
    const struct jl_flame_frame *frame = &flame->frames.items[node];
    bool is_approximate =
        jl_is_approximate(frame->approximate, frame->weights[JL_BEFORE] + frame->weights[JL_AFTER]);
    struct jl_flame_look look;
    flame->paint(flame, node, &look);
    jl_sink_text(sink, "<g><title>");
    jl_sink_markup(sink, name);
    jl_sink_text(sink, " (");
    jl_sink_markup(sink, look.details);
    jl_sink_text(sink, is_approximate ? ", approximate" : "");
    jl_sink_format(sink,
                   ")</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"%s\"/>",
                   x, y, width - JL_MIN(0.6, width / 4), ROW_HEIGHT - 1, look.colour);
    if (width >= 2 * TEXT_INSET + 4 * character_width) {
        jl_sink_format(sink, "<text x=\"%.2f\" y=\"%u\"%s>", x + TEXT_INSET, y + ROW_HEIGHT - 5,
                       frame->is_inlined ? " font-style=\"italic\"" : "");
        jl_sink_text(sink, is_approximate ? "~" : "");
        write_label(sink, name, is_approximate ? width - character_width : width);
        jl_sink_text(sink, "</text>");
    }
    jl_sink_text(sink, "</g>\n");
}

static void write_heading(struct jl_sink *sink, const char *text, unsigned y)
{
    jl_sink_format(sink, "<text x=\"%d\" y=\"%u\" font-weight=\"bold\">", MARGIN, y);
    write_label(sink, text, GRAPH_WIDTH);
    jl_sink_text(sink, "</text>\n");
}

/* The root is at the top, or one deep stack would leave the first screen empty. */
static void write_graph(struct jl_sink *sink, const struct jl_flame *flame, unsigned top)
{
    const struct jl_node *nodes = flame->tree.nodes.items;
    uint32_t *order = order_by_name(flame);
    double *next_x = jl_must_alloc(flame->tree.nodes.count, sizeof *next_x); /* of a next child */
    write_heading(sink, flame->title, top + GRAPH_HEADING - 10);
    for (size_t position = 0; position < flame->tree.nodes.count; position++) {
        uint32_t node = order[position];
        double width = width_of(flame, node);
        next_x[node] = node ? next_x[nodes[node].parent] : MARGIN;
        if (width >= narrowest_frame)
            write_frame(sink, flame, node, next_x[node],
                        top + GRAPH_HEADING + nodes[node].depth * ROW_HEIGHT);
        if (node)
            next_x[nodes[node].parent] += width;
    }
    free(next_x);
    free(order);
}

static void write_legend(struct jl_sink *sink, const struct jl_legend_entry *entry)
{
    for (double x = MARGIN; entry->colour; entry++) {
        jl_sink_format(sink,
                       "<circle cx=\"%.1f\" cy=\"38\" r=\"5\" fill=\"%s\"/>"
                       "<text x=\"%.1f\" y=\"42\">%s</text>\n",
                       x + 5, entry->colour, x + 14, entry->meaning);
        x += 30 + character_width * (double)strlen(entry->meaning);
    }
}

void jl_write_flames(struct jl_sink *sink, const char *title, const struct jl_legend_entry *legend,
                     struct jl_flame *flames, size_t count)
{
    unsigned height = PAGE_HEADING + MARGIN;
    for (size_t i = 0; i < count; i++) {
        jl_tree_sum(&flames[i].tree);
        height += height_of(&flames[i]);
    }
    jl_sink_format(sink,
                   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                   "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %u\" width=\"%d\""
                   " height=\"%u\" font-family=\"monospace\" font-size=\"11\" fill=\"#1a1a1a\">\n"
                   "<style>g:hover rect{stroke:#000;stroke-width:.7}</style>\n"
                   "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                   PAGE_WIDTH, height, PAGE_WIDTH, height);
    write_heading(sink, title, 20);
    write_legend(sink, legend);
    unsigned top = PAGE_HEADING;
    for (size_t i = 0; i < count; i++) {
        write_graph(sink, &flames[i], top);
        top += height_of(&flames[i]);
    }
    jl_sink_text(sink, "</svg>\n");
}
