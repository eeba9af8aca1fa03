#include "pipeline/binaries.h"

#include <unistd.h>

#include "base/text.h"
#include "pipeline/binary_search.h"
#include "runtimes/table.h"
#include "support/clock.h"
#include "support/must.h"

#define GO_RULE_REACH UINT64_C(4096)

enum {
    MAX_GO_FRAME = 1 << 30
};

static void forget_rows(struct jl_binary *binary)
{
    binary->module = 0;
    jl_map_deinit(&binary->codes);
    jl_map_deinit(&binary->locations);
    JL_ARRAY_FREE(&binary->undescribed);
}

static void destroy_binary(struct jl_binaries *binaries, struct jl_binary *binary)
{
    jl_mapped_file_deinit(&binary->file, &binaries->budget);
    forget_rows(binary);
    jl_table_destroy(binary->eh_table);
    jl_table_destroy(binary->debug_table);
    jl_table_destroy(binary->go_table);
    jl_image_destroy(binary->image);
    jl_root_release(binary->root);
    free(binary->path);
    free(binary);
}

void jl_binaries_deinit(struct jl_binaries *binaries)
{
    for (size_t i = 0; i < binaries->all.count; i++)
        destroy_binary(binaries, binaries->all.items[i]);
    JL_ARRAY_FREE(&binaries->all);
    jl_index_deinit(&binaries->index);
}

static uint64_t hash_of_path(const char *path)
{
    return jl_hash_bytes(path, jl_mapped_path_length(path));
}

/* Goes through the binaries that have or had a path. */
static struct jl_binary *next_at_path(const struct jl_binaries *binaries,
                                      struct jl_index_search *search, const char *path)
{
    size_t length = jl_mapped_path_length(path);
    for (uint32_t row; (row = jl_index_next(&binaries->index, search));) {
        struct jl_binary *binary = binaries->all.items[row - 1];
        if (jl_mapped_path_length(binary->path) == length && !memcmp(binary->path, path, length))
            return binary;
    }
    return NULL;
}

static bool is_same_file(const struct jl_binary *binary, const struct jl_root *root,
                         const struct jl_mapping_event *mapping)
{
    const struct jl_build_id *known = &binary->build_id, *given = &mapping->build_id;
    if (strcmp(binary->path, mapping->path) != 0 || binary->finding == JL_FILE_FOUND)
        return false;
    /* Containers that run the same build share its tables and names. */
    if (known->size && given->size)
        return known->size == given->size && memcmp(known->bytes, given->bytes, given->size) == 0 &&
               (binary->state == JL_BINARY_READY || binary->root == root);
    return binary->root == root && binary->inode == mapping->inode && known->size == given->size;
}

static struct jl_binary *add_binary(struct jl_binaries *binaries, const struct jl_identity *mapper,
                                    const struct jl_mapping_event *mapping)
{
    const char *name = jl_base_name(mapping->path);
    struct jl_binary binary = {
        .path = jl_must_strdup(mapping->path),
        .root = jl_root_retain(mapper->root),
        .inode = mapping->inode,
        .build_id = mapping->build_id,
        .file = {.fd = -1},
        .runtimes = jl_runtimes_of_binary(mapping->path),
        .is_injected = jl_starts_with(name, "jitted-") && jl_ends_with(name, ".so"),
    };
    JL_PUSH(&binaries->all, jl_must_copy(&binary, sizeof binary));
    JL_MUST(
        jl_index_add(&binaries->index, hash_of_path(binary.path), (uint32_t)binaries->all.count));
    return binaries->all.items[binaries->all.count - 1];
}

/* For a file of which nothing is known but what the event says. */
static struct jl_binary *find_by_event(struct jl_binaries *binaries,
                                       const struct jl_identity *mapper,
                                       const struct jl_mapping_event *mapping)
{
    struct jl_index_search search = jl_index_search_for(hash_of_path(mapping->path));
    for (struct jl_binary *known; (known = next_at_path(binaries, &search, mapping->path));) {
        if (is_same_file(known, mapper->root, mapping))
            return known;
    }
    return add_binary(binaries, mapper, mapping);
}

static bool is_usable(const struct jl_binary *binary)
{
    return binary->finding == JL_FILE_FOUND && binary->state != JL_BINARY_MISSING;
}

/* The common case, which costs one fstat at most. */
static struct jl_binary *find_held(struct jl_binaries *binaries,
                                   const struct jl_file_request *request)
{
    struct jl_index_search search = jl_index_search_for(hash_of_path(request->path));
    for (struct jl_binary *known; (known = next_at_path(binaries, &search, request->path));) {
        if (!known->inode || known->inode != request->inode || known->root != request->mapper->root)
            continue;
        if (known->finding == JL_FILE_NOT_ELF && jl_may_hold_generated_code(request->path))
            return known;
        if (is_usable(known) &&
            (known->file.fd >= 0 || request->mapped_at <= known->file.seen_at) &&
            jl_mapped_file_was_current(&known->file, request->mapped_at))
            return known;
    }
    return NULL;
}

/* Containers that run the same image see the same version, and so share tables and names. */
static struct jl_binary *find_version(struct jl_binaries *binaries, const char *path,
                                      const struct jl_mapped_file *opened)
{
    struct jl_index_search search = jl_index_search_for(hash_of_path(path));
    for (struct jl_binary *known; (known = next_at_path(binaries, &search, path));) {
        if (is_usable(known) && jl_mapped_file_is_same(&known->file, opened))
            return known;
    }
    return NULL;
}

static uint64_t unix_time_of_mapping(const struct jl_event *event)
{
    uint64_t now = jl_now();
    uint64_t age = event->is_existing ? 0 : now - JL_MIN(now, event->time);
    return jl_read_clock(CLOCK_REALTIME) - age;
}

static struct jl_binary *find_live(struct jl_binaries *binaries, const struct jl_identity *mapper,
                                   const struct jl_event *event)
{
    const struct jl_mapping_event *mapping = &event->mapping;
    struct jl_file_request request = {mapper,         mapping->path,
                                      mapping->start, mapping->start + mapping->size,
                                      mapping->inode, unix_time_of_mapping(event)};
    struct jl_binary *binary = find_held(binaries, &request);
    if (binary)
        return binary;
    struct jl_mapped_file opened;
    enum jl_file_finding finding = jl_mapped_file_open(&request, &opened);
    if (finding == JL_FILE_FOUND)
        binary = find_version(binaries, mapping->path, &opened);
    if (finding == JL_FILE_FOUND && !binary && !jl_mapped_file_copy(&opened, &binaries->budget)) {
        close(opened.fd);
        finding = JL_FILE_CHANGED;
    }
    if (finding != JL_FILE_FOUND) {
        binary = find_by_event(binaries, mapper, mapping);
        binary->finding = finding;
        if (finding == JL_FILE_NOT_ELF)
            binary->state = JL_BINARY_NOT_ELF;
        return binary;
    }
    if (!binary) {
        binary = add_binary(binaries, mapper, mapping);
        binary->finding = finding;
        binary->file = opened;
        binary->file.fd = -1;
    }
    binary->file.seen_at = opened.seen_at;
    jl_mapped_file_hold(&binary->file, opened.fd, &binaries->budget);
    return binary;
}

struct jl_binary *jl_binaries_find(struct jl_binaries *binaries, const struct jl_identity *mapper,
                                   const struct jl_event *event)
{
    struct jl_mapping_event mapping = event->mapping;
    if (strcmp(mapping.path, JL_VDSO_PATH) == 0) {
        /* 32-bit tasks have a vDSO of their own, under the same name. */
        mapping.inode = mapping.start <= UINT32_MAX;
        if (mapping.inode)
            mapping.build_id.size = 0;
    } else if (jl_is_plain_memory(mapping.path)) {
        return NULL;
    } else if (binaries->host->is_live) {
        return find_live(binaries, mapper, event);
    }
    return find_by_event(binaries, mapper, &mapping);
}

static void keep_marked(struct jl_binaries *binaries)
{
    size_t kept = 0;
    jl_index_deinit(&binaries->index);
    for (size_t i = 0; i < binaries->all.count; i++) {
        struct jl_binary *binary = binaries->all.items[i];
        if (!binary->is_in_use) {
            destroy_binary(binaries, binary);
            continue;
        }
        binary->is_in_use = false;
        binaries->all.items[kept++] = binary;
        JL_MUST(jl_index_add(&binaries->index, hash_of_path(binary->path), (uint32_t)kept));
    }
    binaries->all.count = kept;
}

void jl_binaries_release_files(struct jl_binaries *binaries)
{
    for (size_t i = 0; i < binaries->all.count; i++) {
        struct jl_binary *binary = binaries->all.items[i];
        if (!binary->is_in_use)
            jl_mapped_file_close(&binary->file, &binaries->budget);
        /* Rows and cached rules refer to one that was read, until the period ends. */
        binary->is_in_use |= binary->image || binary->module;
    }
    keep_marked(binaries);
}

void jl_binaries_sweep(struct jl_binaries *binaries)
{
    keep_marked(binaries);
    for (size_t i = 0; i < binaries->all.count; i++)
        forget_rows(binaries->all.items[i]);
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

bool jl_binaries_open(struct jl_binaries *binaries, struct jl_process *process,
                      const struct jl_mapping *mapping)
{
    struct jl_binary *binary = mapping->binary;
    if (binary->state != JL_BINARY_UNOPENED)
        return binary->state == JL_BINARY_READY;
    jl_binary_search(binaries, process, mapping);
    struct jl_cfi cfi = {0};
    if (binary->image && jl_image_eh_frame(binary->image, &cfi.frames, &cfi.header))
        binary->eh_table = table_over(binaries, binary, &cfi);
    return binary->state == JL_BINARY_READY;
}

bool jl_binary_is_intact(struct jl_binaries *binaries, struct jl_binary *binary)
{
    if (binary->state != JL_BINARY_READY || binary->finding != JL_FILE_FOUND)
        return binary->state == JL_BINARY_READY;
    binary->checked_batch = binaries->host->batch;
    if (!jl_image_is_overwritten(binary->image) &&
        (binary->file.copied_bytes ||
         !jl_mapped_file_is_overwritten(&binary->file, binary->root, binary->path)))
        return true;
    binary->state = JL_BINARY_MISSING;
    /* A missing binary's rows go by offset, not by address. */
    jl_map_deinit(&binary->codes);
    jl_map_deinit(&binary->locations);
    jl_host_warn(binaries->host,
                 "%s or its debug file was written over, so some of its frames have no names or "
                 "lines",
                 binary->path);
    return false;
}

enum jl_comparison jl_binary_compare(const struct jl_binary *binary, struct jl_live_memory *memory,
                                     uint64_t bias, uint64_t start, uint64_t end)
{
    enum {
        SPOT_SIZE = 512,
        SPOT_COUNT = 8,
        BYTES_PER_DIFFERENCE = 8 /* probes and patches change a few */
    };
    size_t compared = 0, different = 0;
    uint64_t stride = JL_MAX((end - start) / SPOT_COUNT, (uint64_t)SPOT_SIZE);
    for (uint64_t at = start; at < end; at += JL_MIN(stride, end - at)) {
        unsigned char live[SPOT_SIZE];
        struct jl_piece file;
        if (!jl_image_segment_at(binary->image, at - bias, &file))
            continue;
        size_t skipped = at - bias - file.address;
        size_t size = JL_MIN(JL_MIN(end - at, sizeof live), file.size - skipped);
        if (!jl_live_memory_read(memory, at, live, size))
            continue;
        for (size_t i = 0; i < size; i++) {
            compared += live[i] || file.bytes[skipped + i]; /* zeros are alike everywhere */
            different += live[i] != file.bytes[skipped + i];
        }
    }
    if (!compared)
        return JL_BYTES_UNKNOWN;
    return different * BYTES_PER_DIFFERENCE <= compared ? JL_BYTES_MATCH : JL_BYTES_DIFFER;
}

/* By the time that code runs there, the copying is over. */
static bool is_true_copy(struct jl_binaries *binaries, struct jl_process *process,
                         const struct jl_mapping *mapping, uint64_t address)
{
    enum {
        REACH = 256
    };
    uint64_t bias;
    if (!jl_binaries_open(binaries, process, mapping) ||
        !jl_image_bias(mapping->binary->image, mapping->start, mapping->end - mapping->start,
                       mapping->offset, &bias))
        return false;
    enum jl_comparison comparison = jl_binary_compare(
        mapping->binary, &process->memory, bias, address - JL_MIN(address - mapping->start, REACH),
        address + JL_MIN(mapping->end - address, REACH));
    return comparison == JL_BYTES_MATCH ||
           (comparison == JL_BYTES_UNKNOWN && mapping->binary == process->mappings.program);
}

struct jl_place jl_binaries_locate(struct jl_binaries *binaries, struct jl_process *process,
                                   uint64_t address)
{
    const struct jl_mapping *mapping = jl_mappings_find(&process->mappings, address);
    struct jl_place place = {.kind = mapping ? JL_PLACE_GENERATED : JL_PLACE_NOWHERE,
                             .mapping = mapping};
    if (mapping && mapping->is_unproven_copy)
        jl_mappings_settle_copy(&process->mappings, address,
                                is_true_copy(binaries, process, mapping, address));
    if (!mapping || !mapping->binary)
        return place;
    struct jl_binary *binary = mapping->binary;
    if (jl_binaries_open(binaries, process, mapping) &&
        binary->checked_batch != binaries->host->batch)
        jl_binary_is_intact(binaries, binary);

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

/* The rules that Go's linker would have put in .debug_frame, which it makes from the same table. */
static const struct jl_rule *go_rule(struct jl_binaries *binaries, struct jl_binary *binary,
                                     uint64_t linked)
{
    const struct jl_rule *known = binary->go_table ? jl_table_find(binary->go_table, linked) : NULL;
    const struct jl_cpu *cpu = jl_cpu_for(jl_image_arch(binary->image));
    struct jl_go_frame frame;
    if (known || !cpu || !jl_image_go_frame_at(binary->image, linked, &frame) ||
        frame.size > MAX_GO_FRAME)
        return known;
    struct jl_rule rule;
    jl_rule_at_entry(cpu, &rule);
    rule.method = JL_BY_TABLE;
    rule.cfa.offset[0] += frame.size;
    if (cpu->has_link_register && frame.size)
        rule.return_address = jl_formula_slot(0, JL_BASE_CFA, -frame.size);
    if (cpu->has_link_register && frame.is_outermost)
        rule.flags |= JL_RULE_ROOT;
    if (!binary->go_table)
        binary->go_table = jl_table_create(binaries->rules, NULL);
    uint32_t number = jl_rule_intern(binaries->rules, &rule);
    JL_MUST(binary->go_table && number &&
            jl_table_set(binary->go_table, JL_MAX(frame.start, linked & -GO_RULE_REACH),
                         JL_MIN(frame.end, (linked | (GO_RULE_REACH - 1)) + 1), number));
    return jl_rule_numbered(binaries->rules, number);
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
    rule = binary->debug_table ? jl_table_find(binary->debug_table, linked) : NULL;
    return rule ? rule : go_rule(binaries, binary, linked);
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
