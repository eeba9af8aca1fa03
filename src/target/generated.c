#include "target/generated.h"

#include <stdio.h>

#include "base/text.h"
#include "support/clock.h"
#include "support/must.h"
#include "target/code_details.h"

/* A sample this shortly before the first code at its address is in that code. */
#define STAMPED_LATE_BY_AT_MOST (2 * JL_MILLISECOND)
#define SHORTEST_IDENTITY_LIFE (200 * JL_MILLISECOND)

struct jl_generated *jl_generated_create(struct jl_host *host, const struct jl_identity *identity,
                                         struct jl_generated *parent, uint64_t fork_time)
{
    struct jl_generated generated = {.host = host,
                                     .identity = *identity,
                                     .parent = parent,
                                     .fork_time = fork_time,
                                     .references = 1};
    jl_root_retain(identity->root);
    if (parent) {
        parent->references++;
        parent->last_child_time = fork_time;
    }
    return jl_must_copy(&generated, sizeof generated);
}

void jl_generated_release(struct jl_generated *generated)
{
    while (generated && --generated->references == 0) {
        struct jl_generated *parent = generated->parent;
        for (size_t i = 0; i < generated->dumps.count; i++)
            jl_jitdump_file_destroy(generated->dumps.items[i]);
        free(generated->dumps.items);
        jl_code_map_deinit(&generated->dumped_codes);
        jl_perf_map_file_destroy(generated->map);
        jl_placed_objects_deinit(&generated->objects);
        JL_ARRAY_FREE(&generated->search.lists);
        jl_map_deinit(&generated->search.searched_binaries);
        jl_map_deinit(&generated->search.next_probes);
        jl_root_release(generated->identity.root);
        free(generated);
        generated = parent;
    }
}

bool jl_is_jitdump_path(const char *path)
{
    const char *name = jl_base_name(path);
    /* JavaScriptCore's can be "jit-TID-PID-XXXXXX". */
    int length = 0;
    sscanf(name, "jit-%*[0-9]-%*[0-9]-%*6[0-9A-Za-z]%n", &length);
    return jl_starts_with(name, "jit-") &&
           (length || jl_ends_with(name, ".dump") || jl_ends_with(name, ".dump (deleted)"));
}

static bool is_already_followed(const struct jl_generated *generated, const char *path,
                                const struct stat *status)
{
    for (size_t i = 0; i < generated->dumps.count; i++) {
        const struct jl_jit_file *file = &generated->dumps.items[i]->file;
        if (status ? file->status.st_dev == status->st_dev && file->status.st_ino == status->st_ino
                   : jl_starts_with(path, file->path))
            return true;
    }
    return false;
}

struct jl_jitdump_file *jl_generated_add_dump(struct jl_generated *generated, const char *path,
                                              uint64_t time, bool is_existing)
{
    struct jl_host *host = generated->host;
    jl_identity_refresh(&generated->identity, host);
    struct jl_jitdump_file *dump =
        jl_jitdump_file_open(&generated->identity, host, path, &generated->dumped_codes);
    if (!dump) {
        if (!is_already_followed(generated, path, NULL))
            jl_host_warn(host, "the jitdump %s is missing or unreadable%s", path,
                         host->is_live ? "" : "; if it has moved, name its folder with --jit-dir");
        return NULL;
    }
    if (is_already_followed(generated, path, &dump->file.status)) {
        jl_jitdump_file_destroy(dump);
        return NULL;
    }
    dump->clock.mapped_at = is_existing ? 0 : time;
    dump->clock.seen_at = time ? time : UINT64_MAX / 2;
    JL_PUSH(&generated->dumps, dump);
    generated->batch_read = 0;
    return dump;
}

static void read_files(struct jl_generated *generated, bool is_finished)
{
    struct jl_host *host = generated->host;
    uint64_t serial_before = host->last_serial;
    if (generated->objects.batch_time != host->batch_time)
        jl_placed_objects_begin_batch(&generated->objects, host->batch_time);
    generated->batch_read = host->batch;
    if (!generated->map) {
        /* It may have changed its user or its root since it began. */
        if (host->is_live && !is_finished && jl_now() >= generated->next_refresh) {
            jl_identity_refresh(&generated->identity, host);
            uint64_t age = jl_now() - JL_MIN(generated->identity.start_time, jl_now());
            generated->next_refresh =
                jl_now() + JL_MIN(JL_MAX(age / 2, SHORTEST_IDENTITY_LIFE), JL_SECOND);
        }
        generated->map = jl_perf_map_file_open(&generated->identity, host);
    }
    /* The map goes first, so that an unbuffered dump is never behind it. */
    if (generated->map)
        jl_perf_map_file_read(generated->map, is_finished);
    for (size_t i = 0; i < generated->dumps.count; i++)
        jl_jitdump_file_read(generated->dumps.items[i], is_finished);
    if (host->last_serial != serial_before)
        generated->version = ++host->last_serial;
    if (generated->dumped_codes.has_overflowed ||
        (generated->map && generated->map->codes.has_overflowed))
        jl_host_warn(host,
                     "process %u has generated code at more than %d addresses; the rest is not "
                     "named, and its names are doubtful",
                     generated->identity.pid, JL_MAX_CODE_ADDRESSES);
}

void jl_generated_update(struct jl_generated *generated)
{
    for (; generated; generated = generated->parent) {
        if (generated->batch_read != generated->host->batch && !generated->is_finished)
            read_files(generated, !generated->host->is_changing);
    }
}

void jl_generated_finish(struct jl_generated *generated, bool is_cut_short)
{
    if (!generated->is_finished && generated->host->is_changing)
        read_files(generated, !is_cut_short);
    generated->is_finished = true;
}

static bool is_same_code(const struct jl_generated_code *a, const struct jl_generated_code *b)
{
    return a->address == b->address && a->name_hash == b->name_hash;
}

static bool map_knows_better(const struct jl_generated *generated, struct jl_code_match dumped,
                             struct jl_code_match mapped)
{
    if (!mapped.code || !dumped.code)
        return mapped.code != NULL;
    if (is_same_code(dumped.code, mapped.code) || mapped.is_early)
        return false;
    if (dumped.is_early)
        return !jl_code_map_newest_at(&generated->dumped_codes, mapped.code->address);
    /* The map's line is news only if it came after all that the dump says about that place. */
    const struct jl_generated_code *twin =
        jl_code_map_newest_at(&generated->dumped_codes, mapped.code->address);
    uint64_t dumped_until = JL_MAX(dumped.code->latest, twin ? twin->latest : 0);
    return mapped.code->earliest > dumped_until;
}

static struct jl_code_match search_own(const struct jl_generated *generated, uint64_t address,
                                       uint64_t time)
{
    struct jl_code_match dumped = jl_code_map_find(&generated->dumped_codes, address, time),
                         mapped = {.holds_until = UINT64_MAX};
    if (generated->map)
        mapped = jl_code_map_find(&generated->map->codes, address, time);
    dumped.holds_until = mapped.holds_until = JL_MIN(dumped.holds_until, mapped.holds_until);
    if (map_knows_better(generated, dumped, mapped))
        return mapped;
    if (dumped.code && dumped.is_early && dumped.code->earliest - time <= STAMPED_LATE_BY_AT_MOST)
        dumped.is_doubtful = dumped.code->replaced_unseen;
    /* By custom a map's last line wins. A dump claims to know, so where it does not, nothing is
     * said. */
    if (dumped.is_doubtful)
        dumped.code = NULL;
    return dumped;
}

struct jl_remembered_match {
    uint64_t version, address, time;
    struct jl_code_match match;
};

/* Unwinding and naming ask about the same few addresses, sample after sample. */
static struct jl_code_match find_in_files(const struct jl_generated *generated, uint64_t address,
                                          uint64_t time)
{
    enum {
        REMEMBERED_MATCHES = 2048
    };
    struct jl_host *host = generated->host;
    if (!generated->version)
        return (struct jl_code_match){0};
    if (!host->matches)
        host->matches = jl_must_alloc(REMEMBERED_MATCHES, sizeof *host->matches);
    struct jl_remembered_match *known = &host->matches[jl_hash_word(address) % REMEMBERED_MATCHES];
    if (known->version != generated->version || known->address != address || time < known->time ||
        time >= known->match.holds_until)
        *known = (struct jl_remembered_match){generated->version, address, time,
                                              search_own(generated, address, time)};
    return known->match;
}

static struct jl_code_match find_own(const struct jl_generated *generated, uint64_t address,
                                     uint64_t time)
{
    struct jl_code_match filed = find_in_files(generated, address, time);
    const struct jl_placed_objects *objects = &generated->objects;
    if (!objects->ranges.count && !objects->retired.count)
        return filed;
    struct jl_code_match placed = jl_placed_objects_find(objects, generated->host, address, time);
    if (placed.code && (!filed.code || jl_jit_object_is_wasmtime(placed.code->object)))
        return placed;
    filed.is_withdrawn = placed.is_withdrawn;
    return filed;
}

struct jl_code_match jl_generated_find(const struct jl_generated *generated, uint64_t address,
                                       uint64_t time)
{
    struct jl_code_match own = find_own(generated, address, time);
    struct jl_code_match match = own;
    for (; generated->parent &&
           (match.code ? match.is_early : !match.is_doubtful && !match.is_withdrawn);
         generated = generated->parent) {
        match = find_own(generated->parent, address, generated->fork_time);
        match.is_superseded = own.code != NULL;
        /* No file would tell if the child had put other code there. */
        if (match.code && match.code->object && generated->search.last_mapping_time)
            return own;
    }
    return match.code && !match.is_early ? match : own;
}

uint64_t jl_generated_settled_until(const struct jl_generated *generated)
{
    uint64_t time =
        generated->is_finished ? UINT64_MAX : jl_placed_objects_settled_until(&generated->objects);
    for (uint64_t needed = UINT64_MAX; generated && generated->host->is_changing;
         needed = generated->fork_time, generated = generated->parent) {
        for (size_t i = 0; i < generated->dumps.count && !generated->is_finished; i++) {
            const struct jl_jitdump_file *dump = generated->dumps.items[i];
            if (!dump->file.is_damaged && dump->known_until < needed)
                time = JL_MIN(time, dump->known_until);
        }
    }
    return time;
}

uint64_t jl_generated_inherited_until(const struct jl_generated *generated)
{
    return generated->references > 1 ? generated->last_child_time + 1 : 0;
}

void jl_generated_prune(struct jl_generated *generated, uint64_t time)
{
    uint64_t from = jl_generated_inherited_until(generated);
    if (generated->version)
        generated->version = ++generated->host->last_serial;
    jl_placed_objects_prune(&generated->objects, time);
    jl_code_map_prune(&generated->dumped_codes, from, time);
    if (generated->map)
        jl_code_map_prune(&generated->map->codes, from, time);
}
