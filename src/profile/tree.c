#include "profile/tree.h"

bool jl_tree_init(struct jl_tree *tree)
{
    *tree = (struct jl_tree){0};
    tree->failed = !JL_ARRAY_PUSH(&tree->nodes, (struct jl_node){0});
    return !tree->failed;
}

void jl_tree_deinit(struct jl_tree *tree)
{
    JL_ARRAY_FREE(&tree->nodes);
    jl_index_deinit(&tree->index);
}

uint32_t jl_tree_child(struct jl_tree *tree, uint32_t parent, uint64_t key)
{
    uint32_t first = tree->nodes.items[parent].first_child;
    if (first && tree->nodes.items[first].key == key)
        return first;
    uint64_t hash = jl_hash_pair(parent, key);
    struct jl_index_search search = jl_index_search_for(hash);
    for (uint32_t row; first && (row = jl_index_next(&tree->index, &search));) {
        if (tree->nodes.items[row].key == key && tree->nodes.items[row].parent == parent)
            return row;
    }
    struct jl_node node = {.key = key, .parent = parent};
    node.depth = tree->nodes.items[parent].depth + 1;
    uint32_t row = (uint32_t)tree->nodes.count;
    if (row == UINT32_MAX || !JL_ARRAY_PUSH(&tree->nodes, node) ||
        (first && !jl_index_add(&tree->index, hash, row))) {
        tree->failed = true;
        return 0;
    }
    if (!first)
        tree->nodes.items[parent].first_child = row;
    return row;
}

void jl_tree_sum(struct jl_tree *tree)
{
    struct jl_node *nodes = tree->nodes.items;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        nodes[i].total = nodes[i].self;
        nodes[i].size = 1;
    }
    for (size_t i = tree->nodes.count; i-- > 1;) {
        nodes[nodes[i].parent].total += nodes[i].total;
        nodes[nodes[i].parent].size += nodes[i].size;
    }
}

struct ranked_node {
    uint64_t rank;
    uint32_t parent, node;
};

static int compare_ranked_nodes(const void *left, const void *right)
{
    const struct ranked_node *a = left, *b = right;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

/* Most nodes have no siblings, and need no sorting. Fills `ranked` with the rest; gives how many.
 */
static size_t rank_siblings(const struct jl_tree *tree, jl_node_rank *rank, const void *context,
                            struct ranked_node *ranked)
{
    const struct jl_node *nodes = tree->nodes.items;
    size_t count = 0;
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        if (nodes[i].size + 1 == nodes[nodes[i].parent].size)
            continue;
        uint64_t place = rank ? rank(context, &nodes[i]) : ~nodes[i].total;
        ranked[count++] = (struct ranked_node){place, nodes[i].parent, i};
    }
    qsort(ranked, count, sizeof *ranked, compare_ranked_nodes);
    return count;
}

uint32_t *jl_tree_order(const struct jl_tree *tree, jl_node_rank *rank, const void *context)
{
    const struct jl_node *nodes = tree->nodes.items;
    size_t count = tree->nodes.count;
    struct ranked_node *ranked = calloc(count, sizeof *ranked);
    uint32_t *positions = calloc(count, sizeof *positions); /* at first, among the siblings */
    uint32_t *order = ranked && positions ? calloc(count, sizeof *order) : NULL;
    size_t ranked_count = order ? rank_siblings(tree, rank, context, ranked) : 0;
    for (size_t i = 1; i < ranked_count; i++) {
        uint32_t previous = ranked[i - 1].node;
        if (ranked[i].parent == ranked[i - 1].parent)
            positions[ranked[i].node] = positions[previous] + nodes[previous].size;
    }
    for (uint32_t node = 1; order && node < count; node++) {
        positions[node] += positions[nodes[node].parent] + 1;
        order[positions[node]] = node;
    }
    free(ranked);
    free(positions);
    return order;
}
