#include "target/binaries.h"

#include <unistd.h>

#include "base/text.h"
#include "support/clock.h"
#include "support/must.h"
#include "target/loaded_file.h"

void jl_binaries_deinit(struct jl_binaries *binaries)
{
    for (size_t i = 0; i < binaries->all.count; i++)
        jl_binary_destroy(binaries->all.items[i], &binaries->budget);
    JL_ARRAY_FREE(&binaries->all);
    jl_index_deinit(&binaries->by_path);
    jl_map_deinit(&binaries->by_id);
    jl_rule_set_deinit(&binaries->rules);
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
    for (uint32_t row; (row = jl_index_next(&binaries->by_path, search));) {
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
    if (strcmp(binary->path, mapping->path) != 0 || binary->finding == JL_FILE_FOUND ||
        binary->file.fingerprint)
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
        .id = ++binaries->last_id,
        .path = jl_must_strdup(mapping->path),
        .root = jl_root_retain(mapper->root),
        .inode = mapping->inode,
        .build_id = mapping->build_id,
        .file = {.fd = -1},
        .rules = &binaries->rules,
        .is_injected = jl_starts_with(name, "jitted-") && jl_ends_with(name, ".so"),
    };
    struct jl_binary *added = jl_must_copy(&binary, sizeof binary);
    JL_PUSH(&binaries->all, added);
    JL_MUST(jl_map_put(&binaries->by_id, added->id, (uintptr_t)added));
    JL_MUST(
        jl_index_add(&binaries->by_path, hash_of_path(binary.path), (uint32_t)binaries->all.count));
    return added;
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
    } else if (binaries->options.host->is_live) {
        return find_live(binaries, mapper, event);
    }
    return find_by_event(binaries, mapper, &mapping);
}

struct jl_binary *jl_binaries_recover(struct jl_binaries *binaries,
                                      const struct jl_identity *mapper,
                                      const struct jl_event *event)
{
    const char *path = event->mapping.path;
    struct jl_loaded_file loaded;
    if (jl_may_hold_generated_code(path) || !jl_loaded_file_find(event, &loaded))
        return NULL;
    struct jl_index_search search = jl_index_search_for(hash_of_path(path));
    for (struct jl_binary *known; (known = next_at_path(binaries, &search, path));) {
        if (known->file.fingerprint == loaded.fingerprint && known->inode == event->mapping.inode)
            return known;
    }
    struct jl_mapped_file file;
    if (!jl_loaded_file_copy(event, &loaded, &file, &binaries->budget))
        return NULL;
    struct jl_binary *binary = add_binary(binaries, mapper, &event->mapping);
    binary->file = file;
    return binary;
}

void jl_binaries_mark_mapped(const struct jl_mappings *mappings)
{
    for (size_t i = 0; i < mappings->pending.count; i++)
        mappings->pending.items[i].mapping.binary->is_mapped = true;
    for (size_t i = 0; i < mappings->sorted.count; i++)
        if (mappings->sorted.items[i].binary)
            mappings->sorted.items[i].binary->is_mapped = true;
}

void jl_binaries_sweep(struct jl_binaries *binaries)
{
    size_t kept = 0;
    jl_index_deinit(&binaries->by_path);
    for (size_t i = 0; i < binaries->all.count; i++) {
        struct jl_binary *binary = binaries->all.items[i];
        if (!binary->is_mapped) {
            jl_map_remove(&binaries->by_id, binary->id);
            jl_binary_destroy(binary, &binaries->budget);
            continue;
        }
        binary->is_mapped = false;
        binaries->all.items[kept++] = binary;
        JL_MUST(jl_index_add(&binaries->by_path, hash_of_path(binary->path), (uint32_t)kept));
    }
    binaries->all.count = kept;
}

void jl_binaries_release_files(struct jl_binaries *binaries)
{
    for (size_t i = 0; i < binaries->all.count; i++) {
        struct jl_binary *binary = binaries->all.items[i];
        if (!binary->is_mapped)
            jl_mapped_file_close(&binary->file, &binaries->budget);
        /* It may be mapped again soon, and frames in it may be waiting for their lines. */
        binary->is_mapped |= binary->image != NULL;
    }
    jl_binaries_sweep(binaries);
}

bool jl_binaries_open(struct jl_address_space *space, const struct jl_mapping *mapping)
{
    struct jl_binary *binary = mapping->binary;
    if (binary->state != JL_BINARY_UNOPENED)
        return binary->state == JL_BINARY_READY;
    if (space->host->playback)
        jl_playback_build_id(space->host->playback, binary->path, binary->inode, &binary->build_id);
    jl_binary_open_file(&space->binaries->options, space, mapping);
    if (binary->image) {
        jl_binary_load_tables(binary);
        jl_replay_write(space->host->replay_writer,
                        (struct jl_replay_record){
                            JL_REPLAY_BUILD_ID,
                            .build_id = {binary->path, binary->inode, jl_binary_build_id(binary)}});
    }
    return binary->state == JL_BINARY_READY;
}
