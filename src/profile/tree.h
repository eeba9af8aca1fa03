/*
 * A tree of counts, in which a key tells a node from its siblings. Node 0 is the root, and a child
 * has a higher number than its parent.
 *
 * When memory runs out, a function returns the root and sets `failed`, which stays set.
 */
#ifndef JL_PROFILE_TREE_H
#define JL_PROFILE_TREE_H

#include "base/array.h"
#include "base/hash.h"

struct jl_node {
    uint64_t key;
    uint64_t self;
    uint64_t total; /* set by jl_tree_sum */
    uint32_t parent, depth;
    uint32_t first_child; /* the first to be added. Most are the only one, so it is not indexed. */
    uint32_t size;        /* nodes in its subtree, itself included; set by jl_tree_sum */
};

struct jl_tree {
    JL_ARRAY(struct jl_node) nodes;
    struct jl_index index;
    bool failed;
};

bool jl_tree_init(struct jl_tree *tree); /* false when memory runs out */
void jl_tree_deinit(struct jl_tree *tree);

/* Finds or adds a child. */
uint32_t jl_tree_child(struct jl_tree *tree, uint32_t parent, uint64_t key);

void jl_tree_sum(struct jl_tree *tree);

/* Siblings of lower rank come first. */
typedef uint64_t jl_node_rank(const void *context, const struct jl_node *node);

/*
 * The nodes of a summed tree, depth first, so that each subtree is a run of `size` entries. Without
 * a rank the heaviest siblings come first. The caller frees the result; NULL when memory runs out.
 */
uint32_t *jl_tree_order(const struct jl_tree *tree, jl_node_rank *rank, const void *context);

#endif
