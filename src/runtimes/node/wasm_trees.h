/* Reads a std::map whose keys are addresses, as libstdc++ and libc++ lay it out. */
#ifndef JL_RUNTIMES_NODE_WASM_TREES_H
#define JL_RUNTIMES_NODE_WASM_TREES_H

#include "runtimes/ops.h"

struct jl_cpp_tree {
    uint64_t root_slot; /* the address of its pointer to the root, or 0 for no tree */
    bool is_libcxx;
};

struct jl_cpp_entry {
    uint64_t key, value[2];
};

struct jl_cpp_neighbours {
    struct jl_cpp_entry below; /* the last whose key is at most the one sought, or zeros */
    uint64_t next_key;         /* or UINT64_MAX */
};

/* Whether a tree with an entry has its root in this slot. The root must point back at it. */
bool jl_cpp_tree_recognise(const struct jl_runtime_host *host, uint64_t slot, uint64_t content,
                           struct jl_cpp_tree *tree, struct jl_cpp_entry *root);

/* The address of the member that follows the tree. */
uint64_t jl_cpp_tree_end(struct jl_cpp_tree tree);

/* The tree may be changing, so an entry can be missed, and one that is found needs a check. */
bool jl_cpp_tree_search(const struct jl_runtime_host *host, struct jl_cpp_tree tree, uint64_t key,
                        struct jl_cpp_neighbours *found);

#endif
