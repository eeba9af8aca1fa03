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
    uint64_t hash = jl_hash_pair(parent, key);
    struct jl_index_search search = jl_index_search_for(hash);
    for (uint32_t row; (row = jl_index_next(&tree->index, &search));) {
        if (tree->nodes.items[row].key == key && tree->nodes.items[row].parent == parent)
            return row;
    }
    struct jl_node node = {.key = key, .parent = parent};
    node.depth = tree->nodes.items[parent].depth + 1;
    uint32_t row = (uint32_t)tree->nodes.count;
    if (row < UINT32_MAX && JL_ARRAY_PUSH(&tree->nodes, node) &&
        jl_index_add(&tree->index, hash, row))
        return row;
    tree->failed = true;
    return 0;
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

uint32_t *jl_tree_order(const struct jl_tree *tree, jl_node_rank *rank, const void *context)
{
    const struct jl_node *nodes = tree->nodes.items;
    size_t count = tree->nodes.count;
    struct ranked_node *ranked = calloc(count, sizeof *ranked);
    uint32_t *next_free = calloc(count, sizeof *next_free); /* where a node's next child goes */
    uint32_t *order = ranked && next_free ? calloc(count, sizeof *order) : NULL;
    if (order) {
        for (uint32_t i = 1; i < count; i++) {
            uint64_t place = rank ? rank(context, &nodes[i]) : ~nodes[i].total;
            ranked[i] = (struct ranked_node){place, nodes[i].parent, i};
        }
        qsort(ranked + 1, count - 1, sizeof *ranked, compare_ranked_nodes);
        next_free[0] = 1;
        for (size_t i = 1; i < count; i++) {
            uint32_t node = ranked[i].node, position = next_free[ranked[i].parent];
            order[position] = node;
            next_free[node] = position + 1;
            next_free[ranked[i].parent] += nodes[node].size;
        }
    }
    free(ranked);
    free(next_free);
    return order;
}
