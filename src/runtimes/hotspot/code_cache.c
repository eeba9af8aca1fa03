#include "runtimes/hotspot/code_cache.h"

#include "runtimes/hotspot/nmethods.h"
#include "runtimes/peek.h"
#include "support/clock.h"
#include "support/must.h"

enum {
    MAX_STUBS = 2048,
    MAX_COPIED_BYTES = 256 << 20
};

/*
 * To be mistaken for code that was on a stack, other code would have to replace it within this time
 * and have a call at the very same address. The innermost frame's code is checked at every look.
 */
#define TRUST_IN_CALLERS (200 * JL_MILLISECOND)

struct jl_code_cache {
    struct jl_jvm *jvm;
    struct jl_java_methods *methods;
    const struct jl_jvm_cpu *cpu;
    const struct jl_runtime_host *host;
    const struct jl_jvm_layout *layout;

    struct jl_map blobs, sites; /* the current ones, by address */
    struct jl_map blobs_by_serial;
    JL_ARRAY(struct jl_blob *) replaced_blobs; /* a step may still be using their sites */
    size_t copied_bytes;
    uint64_t tidied_look_time;
    struct jl_rule_set rules;
};

struct header {
    struct jl_piece fields;
    struct jl_blob_identity identity;
    unsigned char block[2 * JL_JVM_MAX_TYPE_SIZE];
};

static bool read_header(const struct jl_code_cache *cache, uint64_t block, struct header *header)
{
    const struct jl_jvm_layout *layout = cache->layout;
    struct jl_piece whole = {block, (size_t)(layout->block_size + layout->nmethod_size),
                             header->block};
    if (!cache->host->read(cache->host->context, block, header->block, whole.size) ||
        !jl_copy_field(&whole, layout->block_used, 1))
        return false;
    header->fields = (struct jl_piece){block + layout->block_size, (size_t)layout->nmethod_size,
                                       header->block + layout->block_size};
    header->identity = (struct jl_blob_identity){
        .header = header->fields.address,
        .name = jl_copy_field(&header->fields, layout->blob_name, 8),
        .method = jl_copy_field(&header->fields, layout->method, 8),
        .size = (uint32_t)jl_copy_field(&header->fields, layout->blob_size, 4),
        .compile_id = (uint32_t)jl_copy_field(&header->fields, layout->compile_id, 4)};
    return true;
}

static bool is_same_blob(const struct jl_blob *blob, const struct jl_blob_identity *now)
{
    const struct jl_blob_identity *then = &blob->identity;
    return then->header == now->header && then->name == now->name && then->size == now->size &&
           (!blob->method || then->compile_id == now->compile_id);
}

static enum jl_blob_kind kind_named(const char *name)
{
    static const struct {
        const char *name;
        enum jl_blob_kind kind;
    } kinds[] = {
        {"nmethod", JL_BLOB_COMPILED},
        {"native nmethod", JL_BLOB_WRAPPER},
        {"Interpreter", JL_BLOB_INTERPRETER},
        {"I2C/C2I adapters", JL_BLOB_ADAPTER},
        {"MethodHandles adapters", JL_BLOB_ADAPTER},
        {"vtable chunks", JL_BLOB_DISPATCH},
        {"InlineCacheBuffer", JL_BLOB_DISPATCH},
    };
    for (size_t i = 0; i < JL_COUNT_OF(kinds); i++) {
        if (strcmp(kinds[i].name, name) == 0)
            return kinds[i].kind;
    }
    return JL_BLOB_STUB;
}

/* Narrows a blob of many stubs down to the one at an address, if the JVM's list has it. */
static void single_out_stub(const struct jl_code_cache *cache, struct jl_blob *blob,
                            uint64_t address)
{
    struct {
        uint64_t next, group, name, bounds[3]; /* in JDK 8, a number comes before the bounds */
    } stub = {.next = jl_peek_word(cache->host, jl_jvm_stub_list(cache->jvm))};
    const uint64_t *bounds = stub.bounds + (cache->layout->version == 8);
    size_t size = (size_t)((const char *)(bounds + 2) - (const char *)&stub);
    for (unsigned i = 0; stub.next && i < MAX_STUBS; i++) {
        if (!cache->host->read(cache->host->context, stub.next, &stub, size))
            return;
        struct jl_range code = {bounds[0], bounds[1]};
        if (code.start >= blob->range.start && code.end <= blob->range.end &&
            jl_range_holds(code, address)) {
            blob->range = code;
            jl_peek_text(cache->host, stub.name, blob->name, sizeof blob->name);
            return;
        }
    }
}

static struct jl_range code_range(const struct jl_code_cache *cache, const struct jl_piece *header)
{
    const struct jl_jvm_layout *layout = cache->layout;
    if (jl_jvm_has(layout->code_begin))
        return (struct jl_range){jl_copy_field(header, layout->code_begin, 8),
                                 jl_copy_field(header, layout->code_end, 8)};
    return (struct jl_range){header->address + jl_copy_field(header, layout->code_offset, 4),
                             header->address + jl_copy_field(header, layout->data_offset, 4)};
}

static size_t copied_size(const struct jl_blob *blob)
{
    return blob->code.size + blob->records.size + blob->scopes.size + blob->metadata.size;
}

/* The name stays, for frames that are already tagged. */
static void empty_blob(struct jl_code_cache *cache, struct jl_blob *blob)
{
    while (blob->sites) {
        struct jl_jvm_site *site = blob->sites;
        uint64_t key = site->pc.address << 1 | site->pc.is_return;
        if (jl_map_get_pointer(&cache->sites, key) == site)
            jl_map_remove(&cache->sites, key);
        blob->sites = site->next;
        free(site);
    }
    if (jl_map_get_pointer(&cache->blobs, blob->range.start) == blob)
        jl_map_remove(&cache->blobs, blob->range.start);
    cache->copied_bytes -= copied_size(blob);
    jl_copy_free(&blob->code);
    jl_copy_free(&blob->records);
    jl_copy_free(&blob->scopes);
    jl_copy_free(&blob->metadata);
}

static struct jl_blob *add_blob(struct jl_code_cache *cache, struct jl_blob *blob,
                                const struct jl_piece *header)
{
    enum {
        MAX_FRAME_WORDS = 1 << 17
    };
    uint64_t words = jl_copy_field(header, cache->layout->frame_size, 4);
    int16_t prologue = (int16_t)jl_copy_field(header, cache->layout->frame_complete, 2);
    blob->frame_size = words <= MAX_FRAME_WORDS ? (uint32_t)words * 8 : 0;
    blob->frame_complete = blob->range.start + (uint64_t)JL_MAX(prologue, 0);
    if (blob->kind == JL_BLOB_COMPILED || blob->kind == JL_BLOB_WRAPPER) {
        blob->method = jl_java_method_at(cache->methods, blob->identity.method, false);
        if (!blob->method)
            return NULL;
        jl_nmethod_read(cache->jvm, blob, header);
    }
    if (blob->kind != JL_BLOB_DISPATCH) /* dispatch blobs are filled in bit by bit */
        blob->code = jl_peek_copy(cache->host, blob->range.start, blob->range.end);
    cache->copied_bytes += copied_size(blob);
    blob->serial = jl_jvm_next_serial(cache->jvm);
    blob->doubtful_until = blob->method ? jl_jvm_doubtful_until(cache->jvm) : 0;
    struct jl_blob *kept = jl_must_copy(blob, sizeof *blob);
    JL_MUST(jl_map_put(&cache->blobs, kept->range.start, (uintptr_t)kept) &&
            jl_map_put(&cache->blobs_by_serial, kept->serial, (uintptr_t)kept));
    return kept;
}

/* The blob that is at an address now, or NULL. */
static struct jl_blob *look_up_blob(struct jl_code_cache *cache, uint64_t address)
{
    struct header header;
    uint64_t block = jl_jvm_find_block(cache->jvm, address);
    if (!block || !read_header(cache, block, &header))
        return NULL;
    struct jl_blob found = {.identity = header.identity,
                            .range = code_range(cache, &header.fields)};
    if (!jl_range_holds(found.range, address) || found.range.start < block ||
        found.range.end - found.identity.header > JL_MIN(found.identity.size, INT32_MAX))
        return NULL;
    struct jl_blob *known = jl_map_get_pointer(&cache->blobs, found.range.start);
    if (known && is_same_blob(known, &found.identity) && jl_range_holds(known->range, address) &&
        !(jl_jvm_stub_list(cache->jvm) && jl_blob_holds_many_stubs(known)))
        return known;

    jl_peek_text(cache->host, found.identity.name, found.name, sizeof found.name);
    found.kind = kind_named(found.name);
    if (jl_jvm_stub_list(cache->jvm) && jl_blob_holds_many_stubs(&found))
        single_out_stub(cache, &found, address);
    known = jl_map_get_pointer(&cache->blobs, found.range.start);
    if (known && is_same_blob(known, &found.identity)) {
        if (jl_range_holds(known->range, address))
            return known;
    } else if (known) {
        JL_PUSH(&cache->replaced_blobs, known);
    }
    return found.name[0] ? add_blob(cache, &found, &header.fields) : NULL;
}

static bool needs_no_check(const struct jl_code_cache *cache, const struct jl_jvm_site *site)
{
    struct jl_jvm_check check = site->blob->check;
    return jl_jvm_is_gone(cache->jvm) || jl_jvm_is_from_this_look(cache->jvm, check) ||
           site->blob->kind == JL_BLOB_INTERPRETER ||
           (site->pc.is_return && !jl_jvm_may_have_unloaded_since(cache->jvm, check) &&
            cache->host->sample_time < check.sample_time + TRUST_IN_CALLERS);
}

static bool is_still_there(struct jl_code_cache *cache, struct jl_blob *blob, uint64_t address)
{
    /* A freed block's header can outlive it inside a larger block, so the map is asked too. */
    struct header header;
    uint64_t block = jl_jvm_find_block(cache->jvm, address);
    return block && read_header(cache, block, &header) && is_same_blob(blob, &header.identity);
}

/* Without the process, only code that has been met can be found. */
static struct jl_blob *recall_blob(const struct jl_code_cache *cache, uint64_t address)
{
    struct jl_blob *newest = NULL;
    for (size_t i = 0; i < cache->blobs.capacity; i++) {
        struct jl_blob *blob = (struct jl_blob *)(uintptr_t)cache->blobs.slots[i].value;
        if (blob && jl_range_holds(blob->range, address) &&
            (!newest || blob->serial > newest->serial))
            newest = blob;
    }
    return newest;
}

struct jl_jvm_site *jl_code_cache_site(struct jl_code_cache *cache, struct jl_pc pc)
{
    uint64_t key = pc.address << 1 | pc.is_return;
    if (!jl_jvm_is_in_code_cache(cache->jvm, pc.address))
        return NULL;
    struct jl_jvm_site *site = jl_map_get_pointer(&cache->sites, key);
    if (site && needs_no_check(cache, site))
        return site;
    /* Planted return addresses are at the very start of their code, so this does not step back. */
    struct jl_blob *blob = jl_jvm_is_gone(cache->jvm) ? recall_blob(cache, pc.address)
                           : site && is_still_there(cache, site->blob, pc.address)
                               ? site->blob
                               : look_up_blob(cache, pc.address);
    if (!blob) { /* what was here has been freed since the sample, and so has any successor */
        if (site && site->blob->method)
            site->blob->doubtful_until = jl_jvm_doubtful_until(cache->jvm);
        return site;
    }
    blob->check = jl_jvm_check_now(cache->jvm);
    if (site && site->blob == blob)
        return site;

    site = jl_must_alloc(1, sizeof *site);
    *site = (struct jl_jvm_site){.pc = pc, .blob = blob, .next = blob->sites};
    if (pc.is_return) {
        site->has_scope = jl_nmethod_has_scope_at(cache->jvm, blob, pc.address);
        cache->cpu->examine_return(site);
    }
    blob->sites = site;
    JL_MUST(jl_map_put(&cache->sites, key, (uintptr_t)site));
    return site;
}

static void free_stale_sites(struct jl_code_cache *cache)
{
    for (size_t i = 0; i < cache->replaced_blobs.count; i++)
        empty_blob(cache, cache->replaced_blobs.items[i]);
    cache->replaced_blobs.count = 0;
    if (cache->copied_bytes <= MAX_COPIED_BYTES)
        return;
    for (size_t i = 0; i < cache->blobs_by_serial.capacity; i++) {
        if (cache->blobs_by_serial.slots[i].value)
            empty_blob(cache, (struct jl_blob *)(uintptr_t)cache->blobs_by_serial.slots[i].value);
    }
}

void jl_code_cache_tidy(struct jl_code_cache *cache)
{
    if (cache->tidied_look_time == cache->host->look_time || jl_jvm_is_gone(cache->jvm))
        return;
    cache->tidied_look_time = cache->host->look_time;
    free_stale_sites(cache);
}

void jl_code_cache_sweep(struct jl_code_cache *cache)
{
    free_stale_sites(cache);
    struct jl_map all = cache->blobs_by_serial;
    cache->blobs_by_serial = (struct jl_map){0};
    for (size_t i = 0; i < all.capacity; i++) {
        struct jl_blob *blob = (struct jl_blob *)(uintptr_t)all.slots[i].value;
        if (blob && blob->is_in_use) {
            blob->is_in_use = false;
            if (blob->method)
                blob->method->is_in_use = true;
            JL_MUST(jl_map_put(&cache->blobs_by_serial, blob->serial, (uintptr_t)blob));
        } else if (blob) {
            empty_blob(cache, blob);
            free(blob);
        }
    }
    jl_map_deinit(&all);
}

struct jl_blob *jl_code_cache_blob_by_serial(const struct jl_code_cache *cache, uint32_t serial)
{
    return jl_map_get_pointer(&cache->blobs_by_serial, serial);
}

const struct jl_rule *jl_code_cache_keep_rule(struct jl_code_cache *cache,
                                              const struct jl_rule *rule)
{
    return jl_rule_numbered(&cache->rules, jl_rule_intern(&cache->rules, rule));
}

struct jl_code_cache *jl_code_cache_create(struct jl_jvm *jvm, struct jl_java_methods *methods,
                                           const struct jl_jvm_cpu *cpu)
{
    struct jl_code_cache cache = {jvm, methods, cpu, jl_jvm_host(jvm), jl_jvm_layout(jvm)};
    return jl_must_copy(&cache, sizeof cache);
}

void jl_code_cache_destroy(struct jl_code_cache *cache)
{
    /* The first sweep leaves nothing marked as in use. */
    jl_code_cache_sweep(cache);
    jl_code_cache_sweep(cache);
    jl_map_deinit(&cache->blobs);
    jl_map_deinit(&cache->sites);
    jl_rule_set_deinit(&cache->rules);
    free(cache->replaced_blobs.items);
    free(cache);
}
