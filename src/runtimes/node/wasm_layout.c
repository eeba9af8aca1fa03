#include "runtimes/node/wasm_layout.h"

enum {
    MANAGER_WORDS = 64,
    MAX_SPACE_TREE_WORD = 16,
    MODULE_WORDS = 72,
    MAX_CODE_OBJECT_SIZE = 160,
    PAGE_ALIGNMENT = 4096,
    CODE_ALIGNMENT = 64,
    MAX_CODE_SIZE = 1 << 30,
    MAX_TABLES_SIZE = 16 << 20,
    MAX_MODULE_SIZE = 1 << 30,
    MAX_FUNCTION_INDEX = 2000000, /* V8 allows a million imports and a million functions */
    MAX_DISTANCE_TO_FLAGS = 32,   /* from the trap handler's index */
    OLD_FLAGS_OFFSET = 16,        /* before V8 11 */
};

#define NONE UINT32_MAX

/* How a WasmCode begins in every version. */
struct code_start {
    uint64_t module, instructions;
};

static bool read_at(const struct jl_runtime_host *host, uint64_t address, void *out, size_t size)
{
    return address >= PAGE_ALIGNMENT && host->read(host->context, address, out, size);
}

static uint32_t int_at(const unsigned char *object, size_t offset)
{
    uint32_t value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}

static bool is_space(const struct jl_cpp_entry *entry)
{
    return entry->key < entry->value[0] && entry->value[0] - entry->key <= UINT32_MAX &&
           (entry->key | entry->value[0]) % PAGE_ALIGNMENT == 0 && entry->value[1];
}

bool jl_wasm_find_space_tree(const struct jl_runtime_host *host, uint64_t manager,
                             struct jl_cpp_tree *tree, struct jl_cpp_entry *root)
{
    uint64_t words[MAX_SPACE_TREE_WORD];
    if (!read_at(host, manager, words, sizeof words))
        return false;
    for (size_t i = 0; i < JL_COUNT_OF(words); i++) {
        struct jl_cpp_tree found;
        if (jl_cpp_tree_recognise(host, manager + 8 * i, words[i], &found, root) &&
            is_space(root)) {
            *tree = found;
            return true;
        }
    }
    return false;
}

bool jl_wasm_may_be_manager(const struct jl_runtime_host *host, uint64_t address)
{
    uint64_t words[MAX_SPACE_TREE_WORD];
    struct jl_cpp_tree tree;
    struct jl_cpp_entry root;
    if (address % 8 || !read_at(host, address, words, sizeof words))
        return false;
    for (size_t i = 1; i + 1 < JL_COUNT_OF(words); i++) {
        uint64_t slot = address + 8 * i;
        if (!words[i] && (words[i - 1] == slot || words[i + 1] == slot - 8))
            return true;
    }
    return jl_wasm_find_space_tree(host, address, &tree, &root);
}

static bool is_code_of(const struct jl_runtime_host *host, const struct jl_cpp_entry *entry,
                       uint64_t module)
{
    struct code_start code;
    return read_at(host, entry->value[0], &code, sizeof code) && code.module == module &&
           code.instructions == entry->key;
}

bool jl_wasm_find_wrapper_tree(const struct jl_runtime_host *host, uint64_t manager,
                               struct jl_cpp_tree *tree)
{
    uint64_t words[MANAGER_WORDS];
    if (!read_at(host, manager, words, sizeof words))
        return false;
    for (size_t i = 0; i < JL_COUNT_OF(words); i++) {
        struct jl_cpp_tree found;
        struct jl_cpp_entry root;
        if (jl_cpp_tree_recognise(host, manager + 8 * i, words[i], &found, &root) &&
            is_code_of(host, &root, 0)) {
            *tree = found;
            return true;
        }
    }
    return false;
}

static size_t find_none(const unsigned char *object, size_t from)
{
    while (from < MAX_CODE_OBJECT_SIZE && int_at(object, from) != NONE)
        from += 4;
    return from;
}

/* The flags of a jump table are its kind alone, and one reference to it is counted. */
static bool try_flags(struct jl_wasm_layout *layout, const unsigned char *object, size_t flags,
                      size_t references)
{
    if (references >= MAX_CODE_OBJECT_SIZE || int_at(object, references) != 1 ||
        (object[flags] != 3 && object[flags] != 4))
        return false;
    layout->code_flags = (uint16_t)flags;
    layout->jump_table_kind = object[flags];
    return true;
}

/*
 * A module's first code is a jump table. Its size is followed by empty tables' sizes and a function
 * index of -1. Later comes its size without padding, and then a trap handler's index of -1.
 */
static bool learn_code(struct jl_wasm_layout *layout, const struct jl_runtime_host *host,
                       uint64_t jump_table)
{
    unsigned char object[MAX_CODE_OBJECT_SIZE];
    if (!read_at(host, jump_table, object, sizeof object))
        return false;
    size_t index = find_none(object, 32), trap = find_none(object, index + 4), size = index - 4;
    if (trap >= MAX_CODE_OBJECT_SIZE)
        return false;
    while (size > sizeof(struct code_start) && !int_at(object, size))
        size -= 4;
    if (!int_at(object, trap - 4) ||
        int_at(object, size) - int_at(object, trap - 4) >= CODE_ALIGNMENT)
        return false;
    layout->code_size = (uint16_t)size;
    layout->code_index = (uint16_t)index;
    for (size_t flags = trap + 4; flags <= trap + MAX_DISTANCE_TO_FLAGS; flags += 4) {
        if (try_flags(layout, object, flags, flags + 4))
            return true;
    }
    return try_flags(layout, object, OLD_FLAGS_OFFSET, trap + 4);
}

/* The first code in the tree, or else in the vector after it, if both could be the module's. */
static uint64_t first_code(const struct jl_runtime_host *host, uint64_t module,
                           struct jl_cpp_tree tree, uint64_t content)
{
    struct jl_cpp_tree found;
    struct jl_cpp_entry root;
    struct jl_cpp_neighbours first;
    struct code_start code;
    uint64_t vector[3], address;
    if (!read_at(host, jl_cpp_tree_end(tree), vector, sizeof vector) || vector[0] > vector[1] ||
        vector[1] > vector[2])
        return 0;
    if (content) {
        bool is_found = jl_cpp_tree_recognise(host, tree.root_slot, content, &found, &root) &&
                        is_code_of(host, &root, module) &&
                        jl_cpp_tree_search(host, tree, 0, &first) &&
                        jl_cpp_tree_search(host, tree, first.next_key, &first);
        return is_found ? first.below.value[0] : 0;
    }
    /* An empty tree's first node is its own header. */
    uint64_t header = tree.is_libcxx ? tree.root_slot : tree.root_slot - 8;
    uint64_t first_slot = tree.is_libcxx ? tree.root_slot - 8 : tree.root_slot + 8;
    bool is_found = read_at(host, first_slot, &address, sizeof address) && address == header &&
                    vector[0] < vector[1] && read_at(host, vector[0], &address, sizeof address) &&
                    read_at(host, address, &code, sizeof code) && code.module == module;
    return is_found ? address : 0;
}

static bool read_vector_of_bytes(const struct jl_runtime_host *host, uint64_t address,
                                 struct jl_range *bytes)
{
    static const unsigned char magic[] = {0, 'a', 's', 'm', 1, 0, 0, 0};
    unsigned char start[sizeof magic];
    struct {
        uint64_t data, size;
    } vector;
    if (!read_at(host, address, &vector, sizeof vector) || vector.size < sizeof magic ||
        vector.size > MAX_MODULE_SIZE || !read_at(host, vector.data, start, sizeof start) ||
        memcmp(start, magic, sizeof magic) != 0)
        return false;
    *bytes = (struct jl_range){vector.data, vector.data + vector.size};
    return true;
}

bool jl_wasm_layout_learn(struct jl_wasm_layout *layout, const struct jl_runtime_host *host,
                          uint64_t module, bool is_libcxx)
{
    struct jl_wasm_layout found = {.is_known = true, .is_libcxx = is_libcxx};
    uint64_t words[MODULE_WORDS];
    if (!read_at(host, module, words, sizeof words))
        return false;
    for (size_t i = 1; i < MODULE_WORDS && !found.code_tree; i++) {
        struct jl_range bytes;
        if (!found.module_bytes) {
            found.module_bytes = read_vector_of_bytes(host, words[i], &bytes) ? 8 * (uint8_t)i : 0;
            continue;
        }
        uint64_t code =
            first_code(host, module, (struct jl_cpp_tree){module + 8 * i, is_libcxx}, words[i]);
        if (code && learn_code(&found, host, code))
            found.code_tree = (uint16_t)(8 * i);
    }
    if (found.code_tree)
        *layout = found;
    return found.code_tree;
}

/* V8's kinds are a function, two wrappers, from V8 14 a stack's entry, and a jump table. */
static bool decode_kind(const struct jl_wasm_layout *layout, struct jl_wasm_header *header,
                        uint8_t flags)
{
    static const uint8_t stubs[] = {0, JL_WASM_TO_C, JL_WASM_TO_JS, JL_WASM_STACK_ENTRY};
    unsigned kind_bits = layout->jump_table_kind == 3 ? 2 : 3;
    unsigned kind = flags & ((1u << kind_bits) - 1), tier = flags >> kind_bits & 3;
    if (kind > layout->jump_table_kind)
        return false;
    if (kind) {
        header->kind = kind == layout->jump_table_kind ? JL_WASM_JUMP_TABLE : stubs[kind];
        return true;
    }
    header->kind = tier == 1 ? JL_WASM_LIFTOFF : JL_WASM_TURBOFAN;
    return (tier == 1 || tier == 2) && header->index < MAX_FUNCTION_INDEX;
}

bool jl_wasm_read_header(const struct jl_wasm_layout *layout, const struct jl_runtime_host *host,
                         uint64_t address, struct jl_wasm_header *header)
{
    unsigned char object[MAX_CODE_OBJECT_SIZE];
    struct code_start start;
    if (!read_at(host, address, object, JL_MAX(layout->code_flags, layout->code_index) + 4u))
        return false;
    memcpy(&start, object, sizeof start);
    uint32_t size = int_at(object, layout->code_size);
    *header = (struct jl_wasm_header){address,
                                      start.module,
                                      {start.instructions, start.instructions + size},
                                      int_at(object, layout->code_index)};
    return size <= MAX_CODE_SIZE && header->range.start < header->range.end &&
           decode_kind(layout, header, object[layout->code_flags]);
}

/*
 * The code's size follows the pointer to its tables. Then come their sizes: relocations, positions,
 * from V8 11 inlined calls, perhaps more, and last that of the trapping instructions, which lie
 * first.
 */
bool jl_wasm_find_inlining(const struct jl_wasm_layout *layout, const struct jl_runtime_host *host,
                           uint64_t address, struct jl_range *positions, struct jl_range *calls)
{
    unsigned char object[MAX_CODE_OBJECT_SIZE];
    size_t size = layout->code_size;
    uint64_t tables;
    if (layout->code_index - size < 20 || !read_at(host, address, object, layout->code_index))
        return false;
    memcpy(&tables, object + size - sizeof tables, sizeof tables);
    positions->start = tables + int_at(object, layout->code_index - 4u) + int_at(object, size + 4);
    calls->start = positions->end = positions->start + int_at(object, size + 8);
    calls->end = calls->start + int_at(object, size + 12);
    return calls->start < calls->end && calls->end - positions->start <= MAX_TABLES_SIZE;
}

bool jl_wasm_find_bytes(const struct jl_wasm_layout *layout, const struct jl_runtime_host *host,
                        uint64_t module, struct jl_range *bytes)
{
    uint64_t vector;
    return read_at(host, module + layout->module_bytes, &vector, sizeof vector) &&
           read_vector_of_bytes(host, vector, bytes);
}
