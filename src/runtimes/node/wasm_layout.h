/*
 * Where V8 keeps what it knows of WebAssembly code. These are C++ objects for which it exports no
 * offsets, so each is found by searching for a value that is known, and checked against others.
 *
 * The process's code manager has a tree from each code space to its NativeModule. That has the
 * module's bytes, and a WasmCode for each compilation: in a tree by address, or in a vector until
 * V8 next searches. From V8 13 the wrappers of imports have no module, and a tree of their own.
 */
#ifndef JL_RUNTIMES_NODE_WASM_LAYOUT_H
#define JL_RUNTIMES_NODE_WASM_LAYOUT_H

#include "runtimes/node/wasm_trees.h"

enum jl_wasm_kind {
    JL_WASM_LIFTOFF,
    JL_WASM_TURBOFAN,
    JL_WASM_TO_C,
    JL_WASM_TO_JS,
    JL_WASM_STACK_ENTRY,
    JL_WASM_JUMP_TABLE,
};

/* What one WasmCode says. It has no padding, so that two can be compared as bytes. */
struct jl_wasm_header {
    uint64_t address, module;
    struct jl_range range;
    uint32_t index; /* of the function */
    uint32_t kind;
};

/* Offsets in bytes. Nothing is known while it is zeroed. */
struct jl_wasm_layout {
    bool is_known, is_libcxx;
    uint16_t code_tree, module_bytes;           /* in a NativeModule */
    uint16_t code_size, code_index, code_flags; /* in a WasmCode */
    uint8_t jump_table_kind;                    /* the highest of V8's kinds */
};

/* Learns it from any module that is fully set up, or leaves it unknown. */
bool jl_wasm_layout_learn(struct jl_wasm_layout *layout, const struct jl_runtime_host *host,
                          uint64_t module, bool is_libcxx);

/* Whether an object has a tree, full or empty, where the code manager has its tree of spaces. */
bool jl_wasm_may_be_manager(const struct jl_runtime_host *host, uint64_t address);

/* These two search the code manager, and succeed only while the tree has an entry. */
bool jl_wasm_find_space_tree(const struct jl_runtime_host *host, uint64_t manager,
                             struct jl_cpp_tree *tree, struct jl_cpp_entry *root);
bool jl_wasm_find_wrapper_tree(const struct jl_runtime_host *host, uint64_t manager,
                               struct jl_cpp_tree *tree);

static inline struct jl_cpp_tree jl_wasm_code_tree(const struct jl_wasm_layout *layout,
                                                   uint64_t module)
{
    return (struct jl_cpp_tree){module + layout->code_tree, layout->is_libcxx};
}

bool jl_wasm_read_header(const struct jl_wasm_layout *layout, const struct jl_runtime_host *host,
                         uint64_t address, struct jl_wasm_header *header);

/* Where a WasmCode's tables of positions and of inlined calls lie. False if it has no such calls.
 */
bool jl_wasm_find_inlining(const struct jl_wasm_layout *layout, const struct jl_runtime_host *host,
                           uint64_t address, struct jl_range *positions, struct jl_range *calls);

/* Where the module's bytes lie. */
bool jl_wasm_find_bytes(const struct jl_wasm_layout *layout, const struct jl_runtime_host *host,
                        uint64_t module, struct jl_range *bytes);

#endif
