#include "pipeline/binaries.h"

#include "base/text.h"
#include "pipeline/binary_search.h"
#include "runtimes/runtime.h"
#include "support/must.h"

static void forget_rows(struct jl_binary *binary)
{
    binary->module = 0;
    jl_map_deinit(&binary->codes);
    jl_map_deinit(&binary->locations);
    JL_ARRAY_FREE(&binary->undescribed);
}

static void destroy_binary(struct jl_binary *binary)
{
    forget_rows(binary);
    jl_table_destroy(binary->eh_table);
    jl_table_destroy(binary->debug_table);
    jl_image_destroy(binary->image);
    jl_root_release(binary->root);
    free(binary->path);
    free(binary);
}

void jl_binaries_deinit(struct jl_binaries *binaries)
{
    for (size_t i = 0; i < binaries->all.count; i++)
        destroy_binary(binaries->all.items[i]);
    JL_ARRAY_FREE(&binaries->all);
    jl_index_deinit(&binaries->index);
}

static bool is_plain_memory(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage",
                                           "/SYSV",  "//toolong", "//enomem"};
    for (size_t i = 0; i < JL_COUNT_OF(prefixes); i++) {
        if (jl_starts_with(path, prefixes[i]))
            return true;
    }
    return path[0] != '/' && strcmp(path, JL_VDSO_PATH) != 0;
}

static uint64_t hash_of_path(const char *path)
{
    return jl_hash_bytes(path, strlen(path));
}

static bool is_same_file(const struct jl_binary *binary, const struct jl_root *root,
                         const struct jl_mapping_event *mapping)
{
    const struct jl_build_id *known = &binary->build_id, *given = &mapping->build_id;
    if (strcmp(binary->path, mapping->path) != 0)
        return false;
    /* Containers that run the same build share its tables and names. */
    if (known->size && given->size)
        return known->size == given->size && memcmp(known->bytes, given->bytes, given->size) == 0 &&
               (binary->state == JL_BINARY_READY || binary->root == root);
    return binary->root == root && binary->inode == mapping->inode && known->size == given->size;
}

struct jl_binary *jl_binaries_find(struct jl_binaries *binaries, const struct jl_identity *mapper,
                                   const struct jl_mapping_event *mapping)
{
    if (is_plain_memory(mapping->path))
        return NULL;
    uint64_t hash = hash_of_path(mapping->path);
    struct jl_index_search search = jl_index_search_for(hash);
    for (uint32_t row; (row = jl_index_next(&binaries->index, &search));) {
        if (is_same_file(binaries->all.items[row - 1], mapper->root, mapping))
            return binaries->all.items[row - 1];
    }
    const char *name = jl_base_name(mapping->path);
    struct jl_binary binary = {
        .path = jl_must_strdup(mapping->path),
        .root = jl_root_retain(mapper->root),
        .inode = mapping->inode,
        .build_id = mapping->build_id,
        .runtimes = jl_runtimes_of_binary(mapping->path),
        .is_injected = jl_starts_with(name, "jitted-") && jl_ends_with(name, ".so"),
    };
    JL_PUSH(&binaries->all, jl_must_copy(&binary, sizeof binary));
    JL_MUST(jl_index_add(&binaries->index, hash, (uint32_t)binaries->all.count));
    return binaries->all.items[binaries->all.count - 1];
}

void jl_binaries_sweep(struct jl_binaries *binaries)
{
    size_t kept = 0;
    jl_index_deinit(&binaries->index);
    for (size_t i = 0; i < binaries->all.count; i++) {
        struct jl_binary *binary = binaries->all.items[i];
        if (!binary->is_in_use) {
            destroy_binary(binary);
            continue;
        }
        binary->is_in_use = false;
        forget_rows(binary);
        binaries->all.items[kept++] = binary;
        JL_MUST(jl_index_add(&binaries->index, hash_of_path(binary->path), (uint32_t)kept));
    }
    binaries->all.count = kept;
}

static struct jl_table *table_over(struct jl_binaries *binaries, const struct jl_binary *binary,
                                   struct jl_cfi *cfi)
{
    cfi->cpu = jl_cpu_for(jl_image_arch(binary->image));
    cfi->method = binary->is_injected ? JL_BY_JIT_TABLE : JL_BY_TABLE;
    if (!cfi->cpu)
        return NULL;
    struct jl_table *table = jl_table_create(binaries->rules, cfi);
    JL_MUST(table);
    return table;
}

static void open_binary(struct jl_binaries *binaries, struct jl_process *process,
                        const struct jl_mapping *mapping)
{
    struct jl_binary *binary = mapping->binary;
    jl_binary_search(binaries, jl_process_identity(process), mapping);
    struct jl_cfi cfi = {0};
    if (binary->image && jl_image_eh_frame(binary->image, &cfi.frames, &cfi.header))
        binary->eh_table = table_over(binaries, binary, &cfi);
}

struct jl_place jl_binaries_locate(struct jl_binaries *binaries, struct jl_process *process,
                                   uint64_t address)
{
    const struct jl_mapping *mapping = jl_mappings_find(&process->mappings, address);
    struct jl_place place = {.kind = mapping ? JL_PLACE_GENERATED : JL_PLACE_NOWHERE,
                             .mapping = mapping};
    if (!mapping || !mapping->binary)
        return place;
    struct jl_binary *binary = mapping->binary;
    if (binary->state == JL_BINARY_UNOPENED)
        open_binary(binaries, process, mapping);

    uint64_t bias;
    if (binary->state == JL_BINARY_MISSING)
        return (struct jl_place){JL_PLACE_MISSING_BINARY, mapping, binary,
                                 address - mapping->start + mapping->offset};
    /* A program can also generate code into its own data. */
    if (binary->state == JL_BINARY_READY &&
        jl_image_bias(binary->image, mapping->start, mapping->end - mapping->start, mapping->offset,
                      &bias))
        return (struct jl_place){JL_PLACE_BINARY, mapping, binary, address - bias};
    return place;
}

const struct jl_rule *jl_binary_rule(struct jl_binaries *binaries, struct jl_binary *binary,
                                     uint64_t linked)
{
    const struct jl_rule *rule = binary->eh_table ? jl_table_find(binary->eh_table, linked) : NULL;
    if (rule)
        return rule;
    struct jl_cfi cfi = {.is_debug_frame = true};
    if (!binary->has_tried_debug_frame && jl_image_debug_frame(binary->image, &cfi.frames))
        binary->debug_table = table_over(binaries, binary, &cfi);
    binary->has_tried_debug_frame = true;
    return binary->debug_table ? jl_table_find(binary->debug_table, linked) : NULL;
}

bool jl_binary_function_bounds(struct jl_binary *binary, uint64_t linked, uint64_t *start,
                               uint64_t *end)
{
    struct jl_symbol symbol;
    if (jl_image_symbol_at(binary->image, linked, &symbol)) {
        *start = symbol.start;
        *end = symbol.start + symbol.size;
        return true;
    }
    struct jl_piece segment = {linked, 1, NULL};
    jl_image_segment_at(binary->image, linked, &segment);
    *start = segment.address;
    *end = segment.address + segment.size;
    struct jl_table *const tables[] = {binary->eh_table, binary->debug_table};
    for (size_t i = 0; i < JL_COUNT_OF(tables); i++) {
        uint64_t low = 0, high = UINT64_MAX;
        bool is_covered = tables[i] && jl_table_bounds(tables[i], linked, &low, &high);
        *start = is_covered ? low : JL_MAX(*start, low);
        *end = is_covered ? high : JL_MIN(*end, high);
        if (is_covered)
            return true;
    }
    return false;
}
