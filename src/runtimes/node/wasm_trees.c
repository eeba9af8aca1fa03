#include "runtimes/node/wasm_trees.h"

enum {
    MAX_DEPTH = 64
};

/* The links are a colour, parent, left and right in libstdc++; left, right and parent in libc++. */
struct tree_node {
    uint64_t links[4];
    struct jl_cpp_entry entry;
};

static bool read_node(const struct jl_runtime_host *host, uint64_t address, struct tree_node *node)
{
    return address && address % 8 == 0 && host->read(host->context, address, node, sizeof *node);
}

bool jl_cpp_tree_recognise(const struct jl_runtime_host *host, uint64_t slot, uint64_t content,
                           struct jl_cpp_tree *tree, struct jl_cpp_entry *root)
{
    struct tree_node node;
    if (!read_node(host, content, &node) || (node.links[1] != slot - 8 && node.links[2] != slot))
        return false;
    *tree = (struct jl_cpp_tree){slot, .is_libcxx = node.links[1] != slot - 8};
    *root = node.entry;
    return true;
}

/* After the root come the count, and in libstdc++ the first and last nodes. */
uint64_t jl_cpp_tree_end(struct jl_cpp_tree tree)
{
    return tree.root_slot + (tree.is_libcxx ? 16 : 32);
}

bool jl_cpp_tree_search(const struct jl_runtime_host *host, struct jl_cpp_tree tree, uint64_t key,
                        struct jl_cpp_neighbours *found)
{
    uint64_t address;
    *found = (struct jl_cpp_neighbours){.next_key = UINT64_MAX};
    if (!host->read(host->context, tree.root_slot, &address, sizeof address))
        return false;
    for (unsigned depth = 0; address; depth++) {
        struct tree_node node;
        if (depth == MAX_DEPTH || !read_node(host, address, &node))
            return false;
        bool is_below = node.entry.key <= key;
        if (is_below)
            found->below = node.entry;
        else
            found->next_key = node.entry.key;
        address = node.links[(tree.is_libcxx ? 0 : 2) + is_below];
    }
    return true;
}
