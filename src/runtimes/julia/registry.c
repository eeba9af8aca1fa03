#include "runtimes/julia/registry.h"

#include <zlib.h>
#include <zstd.h>

#include "formats/elf.h"
#include "symbols/object_copy.h"

enum {
    MAX_MAP_POSITION = 128, /* in words */
    MAX_TREE_DEPTH = 64,
    MAX_OBJECT_SIZE = 256 << 20,
    MAX_SECTION_NUMBER = 1 << 16,
    PAGE_SIZE = 4096,
    MAX_STATIC_DATA_SIZE = 8 * PAGE_SIZE,
};

/* libstdc++'s. A map's header is one too, with the root as its parent. */
struct tree_links {
    uint64_t colour, parent, left, right;
};

struct registry_node {
    struct tree_links links;
    uint64_t start;
    uint64_t object, size, slide;
    uint64_t section; /* from 1.12 its number, and before that where its header is */
};

/* Up to 1.11, an llvm::object::ObjectFile. */
struct parsed_object {
    uint64_t vtable, type, bytes, size;
};

/* From 1.12. Julia inflates it in place when a backtrace first needs it. */
struct lazy_object {
    uint64_t bytes, size, capacity, inflated_size;
};

#define READ(host, address, out) (host)->read((host)->context, address, out, sizeof *(out))

/* Greater keys are on the left. A search while the tree is being rotated can miss. */
static bool find_node(const struct jl_runtime_host *host, uint64_t map, uint64_t address,
                      struct registry_node *found)
{
    struct tree_links header;
    struct registry_node node;
    *found = (struct registry_node){0};
    uint64_t next = READ(host, map, &header) ? header.parent : 0;
    for (int depth = 0; next && depth < MAX_TREE_DEPTH && READ(host, next, &node); depth++) {
        if (node.start <= address)
            *found = node;
        next = node.start <= address ? node.links.left : node.links.right;
    }
    return address - found->start < found->size && found->size <= UINT32_MAX &&
           found->start + found->size > found->start;
}

static struct jl_file_bytes copy_bytes(const struct jl_runtime_host *host, uint64_t address,
                                       uint64_t size)
{
    unsigned char *bytes = size && size <= MAX_OBJECT_SIZE ? malloc(size) : NULL;
    if (bytes && host->read(host->context, address, bytes, size))
        return (struct jl_file_bytes){bytes, size};
    free(bytes);
    return (struct jl_file_bytes){0};
}

/* By whichever of the two LLVM was built with. */
static struct jl_file_bytes inflate_bytes(struct jl_file_bytes packed, uint64_t size)
{
    unsigned char *bytes = packed.bytes && size <= MAX_OBJECT_SIZE ? malloc(size) : NULL;
    uLongf length = size;
    bool is_whole =
        bytes &&
        (ZSTD_decompress(bytes, size, packed.bytes, packed.size) == size ||
         (uncompress(bytes, &length, packed.bytes, packed.size) == Z_OK && length == size));
    free(packed.bytes);
    if (is_whole)
        return (struct jl_file_bytes){bytes, size};
    free(bytes);
    return (struct jl_file_bytes){0};
}

/* Gives the file, and the number of the node's section in it. */
static struct jl_file_bytes copy_file(const struct jl_runtime_host *host,
                                      const struct registry_node *node, uint64_t *section)
{
    struct lazy_object lazy;
    struct parsed_object parsed;
    struct jl_elf_header header;
    *section = node->section;
    if (node->section < MAX_SECTION_NUMBER && READ(host, node->object, &lazy)) {
        struct jl_file_bytes file = copy_bytes(host, lazy.bytes, lazy.size);
        return lazy.inflated_size ? inflate_bytes(file, lazy.inflated_size) : file;
    }
    if (!READ(host, node->object, &parsed) || !READ(host, parsed.bytes, &header))
        return (struct jl_file_bytes){0};
    *section =
        (node->section - parsed.bytes - header.sections_offset) / sizeof(struct jl_elf_section);
    return copy_bytes(host, parsed.bytes, parsed.size);
}

/* The unwind table is put at the code's address too, so that its relative addresses fit. */
static bool place_sections(struct jl_file_bytes file, uint64_t code_section,
                           const struct registry_node *node)
{
    struct jl_elf_header header;
    struct jl_elf_section section;
    struct jl_piece all = {0, file.size, file.bytes};
    bool is_placed = false;
    if (!file.bytes || !jl_piece_holds(&all, 0, sizeof header))
        return false;
    memcpy(&header, file.bytes, sizeof header);
    for (uint64_t i = 0, at = header.sections_offset;
         i < header.section_count && jl_piece_holds(&all, at, sizeof section);
         i++, at += sizeof section) {
        memcpy(&section, file.bytes + at, sizeof section);
        bool is_code = section.flags & SHF_EXECINSTR;
        section.address = i == code_section || !is_code ? node->start : 0;
        is_placed |= i == code_section && is_code && section.size == node->size;
        memcpy(file.bytes + at, &section, sizeof section);
    }
    return is_placed;
}

static struct jl_jit_object *read_from_map(const struct jl_runtime_host *host, uint64_t map,
                                           uint64_t address, struct jl_range *code)
{
    struct registry_node node;
    if (!find_node(host, map, address, &node))
        return NULL;
    uint64_t section;
    struct jl_file_bytes file = copy_file(host, &node, &section);
    struct jl_memory memory = {&(struct jl_piece){0, file.size, file.bytes}, 1};
    struct jl_object_outline outline = {0};
    size_t budget = MAX_OBJECT_SIZE;
    struct jl_elf *elf = place_sections(file, section, &node) &&
                                 jl_object_outline_read(&outline, &memory, 0, file.size)
                             ? jl_object_copy(&outline, &memory, &budget)
                             : NULL;
    jl_object_outline_deinit(&outline);
    free(file.bytes);
    *code = (struct jl_range){node.start, node.start + node.size};
    return elf ? jl_jit_object_create(elf) : NULL;
}

static bool is_allocated(uint64_t word)
{
    return word >= PAGE_SIZE && word % 16 == 0;
}

/* Tries each map whose header is among some words. */
static struct jl_jit_object *search_words(struct jl_julia_registry *registry, uint64_t start,
                                          uint64_t address, struct jl_range *code)
{
    uint64_t words[MAX_MAP_POSITION];
    if (!READ(registry->host, start, &words))
        return NULL;
    for (size_t i = 0; i + sizeof(struct tree_links) / 8 <= JL_COUNT_OF(words); i++) {
        struct tree_links header = {words[i], words[i + 1], words[i + 2], words[i + 3]}, root;
        uint64_t map = start + 8 * i;
        if (!is_allocated(header.parent) || !is_allocated(header.left) ||
            !is_allocated(header.right) || !READ(registry->host, header.parent, &root) ||
            root.parent != map)
            continue;
        struct jl_jit_object *object = read_from_map(registry->host, map, address, code);
        if (object) {
            registry->map = map;
            return object;
        }
    }
    return NULL;
}

/*
 * A static variable points to the registry, or in 1.9 to the JIT that holds it. A distribution may
 * have stripped its symbol.
 */
static struct jl_jit_object *search_static_data(struct jl_julia_registry *registry,
                                                uint64_t address, struct jl_range *code)
{
    const struct jl_runtime_host *host = registry->host;
    struct jl_piece segment;
    struct jl_jit_object *object = NULL;
    uint64_t start = 0, words[PAGE_SIZE / 8];
    for (size_t i = 0; host->own_segment(host->context, i, &segment); i++)
        start = (segment.address + segment.size) / PAGE_SIZE * PAGE_SIZE;
    for (uint64_t page = start;
         !object && page - start < MAX_STATIC_DATA_SIZE && READ(host, page, &words);
         page += PAGE_SIZE) {
        for (size_t i = 0; i < JL_COUNT_OF(words) && !object; i++)
            object =
                is_allocated(words[i]) ? search_words(registry, words[i], address, code) : NULL;
    }
    return object;
}

struct jl_jit_object *jl_julia_read_object(struct jl_julia_registry *registry, uint64_t address,
                                           struct jl_range *code)
{
    if (registry->map)
        return read_from_map(registry->host, registry->map, address, code);
    if (registry->search_time == registry->host->look_time)
        return NULL;
    registry->search_time = registry->host->look_time;
    return search_static_data(registry, address, code);
}
