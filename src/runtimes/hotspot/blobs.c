/* From an address in the code cache to the code that is there. */
#include "runtimes/hotspot/jvm.h"

#include "base/text.h"
#include "support/clock.h"
#include "support/must.h"

enum {
    FREE_SEGMENT = 0xff,
    MOST_HOPS = 1024,
    MOST_STUBS = 2048,
    MOST_COPIED_BYTES = 256 << 20
};

/*
 * To be mistaken for code that was on a stack, other code would have to replace it within this time
 * and have a call at the very same address. The innermost frame's code is checked at every look.
 */
#define TRUST_IN_CALLERS (200 * JL_MILLISECOND)

const struct jl_code_heap *jl_jvm_heap_at(const struct jl_jvm *jvm, uint64_t address)
{
    for (size_t i = 0; i < jvm->heap_count; i++) {
        if (jl_range_holds(jvm->heaps[i].range, address))
            return &jvm->heaps[i];
    }
    return NULL;
}

/* A segment's byte in the map is 0 at the start of a block, and otherwise a distance towards it. */
static uint64_t find_block(const struct jl_jvm *jvm, uint64_t address)
{
    const struct jl_code_heap *heap = jl_jvm_heap_at(jvm, address);
    if (!heap)
        return 0;
    uint64_t segment = (address - heap->range.start) >> heap->segment_shift, first = UINT64_MAX;
    unsigned char window[512] = {0};
    for (unsigned hops = 0; hops < MOST_HOPS; hops++) {
        if (segment < first) {
            first = segment - JL_MIN(segment, sizeof window - 1);
            if (!jvm->host->read(jvm->host->context, heap->segment_map + first, window,
                                 (size_t)(segment - first + 1)))
                return 0;
        }
        unsigned distance = window[segment - first];
        if (distance == 0)
            return heap->range.start + (segment << heap->segment_shift);
        if (distance == FREE_SEGMENT || distance > segment)
            return 0;
        segment -= distance;
    }
    return 0;
}

struct header {
    struct jl_piece fields;
    struct jl_blob_identity identity;
    unsigned char block[2 * JL_LARGEST_JVM_TYPE];
};

static bool read_header(const struct jl_jvm *jvm, uint64_t block, struct header *header)
{
    const struct jl_jvm_layout *layout = &jvm->layout;
    struct jl_piece whole = {block, (size_t)(layout->block_size + layout->nmethod_size),
                             header->block};
    if (!jvm->host->read(jvm->host->context, block, header->block, whole.size) ||
        !jl_jvm_field(&whole, layout->block_used, 1))
        return false;
    header->fields = (struct jl_piece){block + layout->block_size, (size_t)layout->nmethod_size,
                                       header->block + layout->block_size};
    header->identity = (struct jl_blob_identity){
        .header = header->fields.address,
        .name = jl_jvm_field(&header->fields, layout->blob_name, 8),
        .method = jl_jvm_field(&header->fields, layout->method, 8),
        .size = (uint32_t)jl_jvm_field(&header->fields, layout->blob_size, 4),
        .compile_id = (uint32_t)jl_jvm_field(&header->fields, layout->compile_id, 4)};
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
static void single_out_stub(const struct jl_jvm *jvm, struct jl_blob *blob, uint64_t address)
{
    struct {
        uint64_t next, group, name, start, end;
    } stub = {.next = jl_jvm_word(jvm, jvm->stub_list)};
    for (unsigned i = 0; stub.next && i < MOST_STUBS; i++) {
        if (!jvm->host->read(jvm->host->context, stub.next, &stub, sizeof stub))
            return;
        if (stub.start >= blob->range.start && stub.end <= blob->range.end &&
            address >= stub.start && address < stub.end) {
            blob->range = (struct jl_range){stub.start, stub.end};
            jl_jvm_text(jvm->host, stub.name, blob->name, sizeof blob->name);
            return;
        }
    }
}

static struct jl_range code_range(const struct jl_jvm *jvm, const struct jl_piece *header)
{
    const struct jl_jvm_layout *layout = &jvm->layout;
    if (jl_jvm_has(layout->code_begin))
        return (struct jl_range){jl_jvm_field(header, layout->code_begin, 8),
                                 jl_jvm_field(header, layout->code_end, 8)};
    return (struct jl_range){header->address + jl_jvm_field(header, layout->code_offset, 4),
                             header->address + jl_jvm_field(header, layout->data_offset, 4)};
}

/* The name stays, for frames that are already tagged. */
static void empty_blob(struct jl_jvm *jvm, struct jl_blob *blob)
{
    while (blob->sites) {
        struct jl_jvm_site *site = blob->sites;
        uint64_t key = site->pc.address << 1 | site->pc.is_return;
        if (jl_map_get_pointer(&jvm->sites, key) == site)
            jl_map_remove(&jvm->sites, key);
        blob->sites = site->next;
        free(site);
    }
    if (jl_map_get_pointer(&jvm->blobs, blob->range.start) == blob)
        jl_map_remove(&jvm->blobs, blob->range.start);
    jl_jvm_free_copy(jvm, &blob->code);
    jl_jvm_free_copy(jvm, &blob->records);
    jl_jvm_free_copy(jvm, &blob->scopes);
    jl_jvm_free_copy(jvm, &blob->metadata);
}

static struct jl_blob *add_blob(struct jl_jvm *jvm, struct jl_blob *blob,
                                const struct jl_piece *header)
{
    enum {
        LARGEST_FRAME_WORDS = 1 << 17
    };
    uint64_t words = jl_jvm_field(header, jvm->layout.frame_size, 4);
    int16_t prologue = (int16_t)jl_jvm_field(header, jvm->layout.frame_complete, 2);
    blob->frame_size = words <= LARGEST_FRAME_WORDS ? (uint32_t)words * 8 : 0;
    blob->frame_complete = blob->range.start + (uint64_t)JL_MAX(prologue, 0);
    if ((blob->kind == JL_BLOB_COMPILED || blob->kind == JL_BLOB_WRAPPER) &&
        !jl_jvm_read_nmethod(jvm, blob, header))
        return NULL;
    if (blob->kind != JL_BLOB_DISPATCH) /* those are filled in bit by bit */
        blob->code = jl_jvm_copy(jvm, blob->range.start, blob->range.end);
    blob->serial = ++jvm->last_serial;
    blob->doubtful_until = blob->method ? jl_jvm_doubtful_until(jvm) : 0;
    struct jl_blob *kept = jl_must_copy(blob, sizeof *blob);
    JL_MUST(jl_map_put(&jvm->blobs, kept->range.start, (uintptr_t)kept) &&
            jl_map_put(&jvm->blobs_by_serial, kept->serial, (uintptr_t)kept));
    return kept;
}

bool jl_jvm_holds_many_stubs(const struct jl_blob *blob)
{
    return jl_starts_with(blob->name, "StubRoutines");
}

/* The blob that is at an address now, or NULL. */
static struct jl_blob *look_up_blob(struct jl_jvm *jvm, uint64_t address)
{
    struct header header;
    uint64_t block = find_block(jvm, address);
    if (!block || !read_header(jvm, block, &header))
        return NULL;
    struct jl_blob found = {.identity = header.identity, .range = code_range(jvm, &header.fields)};
    if (!jl_range_holds(found.range, address) || found.range.start < block ||
        found.range.end - found.identity.header > JL_MIN(found.identity.size, INT32_MAX))
        return NULL;
    struct jl_blob *known = jl_map_get_pointer(&jvm->blobs, found.range.start);
    if (known && is_same_blob(known, &found.identity) && jl_range_holds(known->range, address) &&
        !(jvm->stub_list && jl_jvm_holds_many_stubs(known)))
        return known;

    jl_jvm_text(jvm->host, found.identity.name, found.name, sizeof found.name);
    found.kind = kind_named(found.name);
    if (jvm->stub_list && jl_jvm_holds_many_stubs(&found))
        single_out_stub(jvm, &found, address);
    known = jl_map_get_pointer(&jvm->blobs, found.range.start);
    if (known && is_same_blob(known, &found.identity)) {
        if (jl_range_holds(known->range, address))
            return known;
    } else if (known) {
        JL_PUSH(&jvm->replaced_blobs, known);
    }
    return found.name[0] ? add_blob(jvm, &found, &header.fields) : NULL;
}

static bool follows_call(const struct jl_blob *blob, uint64_t address)
{
    enum {
        LONGEST_CALL = 7
    };
    if (!jl_piece_holds(&blob->code, address - LONGEST_CALL, LONGEST_CALL))
        return false;
    const unsigned char *end = blob->code.bytes + (address - blob->code.address);
    /* Generated code calls a fixed place or a register. An upcall's stub calls a field of rbx. */
    return end[-5] == 0xe8 || (end[-2] == 0xff && (end[-1] & 0xf8) == 0xd0) ||
           (blob->kind == JL_BLOB_STUB && end[-3] == 0xff && end[-2] == 0x53);
}

/* C1 pushes the arguments of some stubs, and pops them straight after the call. */
static uint8_t popped_size(const struct jl_blob *blob, uint64_t address)
{
    enum {
        MOST_POPS = 4,
        UPPER_REGISTERS = 0x41,
        POP = 0x58,
        POP_RBP = 0x5d
    };
    uint64_t offset = address - blob->code.address;
    uint8_t count = 0;
    for (; count < MOST_POPS && jl_jvm_field(&blob->code, offset, 1) != POP_RBP; count++) {
        offset += jl_jvm_field(&blob->code, offset, 1) == UPPER_REGISTERS;
        if ((jl_jvm_field(&blob->code, offset++, 1) & ~7u) != POP)
            break;
    }
    return (uint8_t)(8 * count);
}

static bool needs_no_check(const struct jl_jvm *jvm, const struct jl_jvm_site *site)
{
    const struct jl_jvm_check *check = &site->blob->check;
    return jvm->is_gone || check->look_time == jvm->look_time ||
           site->blob->kind == JL_BLOB_INTERPRETER ||
           (site->pc.is_return && check->sample_time >= jvm->unloading_time &&
            jvm->host->sample_time < check->sample_time + TRUST_IN_CALLERS);
}

static bool is_still_there(struct jl_jvm *jvm, struct jl_blob *blob, uint64_t address)
{
    /* A freed block's header can outlive it inside a larger block, so the map is asked too. */
    struct header header;
    uint64_t block = find_block(jvm, address);
    return block && read_header(jvm, block, &header) && is_same_blob(blob, &header.identity);
}

/* Without the process, only code that has been met can be found. */
static struct jl_blob *recall_blob(const struct jl_jvm *jvm, uint64_t address)
{
    struct jl_blob *newest = NULL;
    for (size_t i = 0; i < jvm->blobs.capacity; i++) {
        struct jl_blob *blob = (struct jl_blob *)(uintptr_t)jvm->blobs.slots[i].value;
        if (blob && jl_range_holds(blob->range, address) &&
            (!newest || blob->serial > newest->serial))
            newest = blob;
    }
    return newest;
}

struct jl_jvm_site *jl_jvm_site(struct jl_jvm *jvm, struct jl_pc pc)
{
    uint64_t key = pc.address << 1 | pc.is_return;
    if (!jl_jvm_heap_at(jvm, pc.address))
        return NULL;
    struct jl_jvm_site *site = jl_map_get_pointer(&jvm->sites, key);
    if (site && needs_no_check(jvm, site))
        return site;
    /* Planted return addresses are at the very start of their code, so this does not step back. */
    struct jl_blob *blob = jvm->is_gone ? recall_blob(jvm, pc.address)
                           : site && is_still_there(jvm, site->blob, pc.address)
                               ? site->blob
                               : look_up_blob(jvm, pc.address);
    if (!blob) /* what was here has been freed since the sample, and nothing has taken its place */
        return site;
    blob->check = jl_jvm_check_now(jvm);
    if (site && site->blob == blob)
        return site;

    site = jl_must_alloc(1, sizeof *site);
    *site = (struct jl_jvm_site){.pc = pc,
                                 .blob = blob,
                                 .next = blob->sites,
                                 .has_scope =
                                     pc.is_return && jl_jvm_has_scope_at(jvm, blob, pc.address),
                                 .follows_call = pc.is_return && follows_call(blob, pc.address)};
    if (site->follows_call && !site->has_scope && blob->kind == JL_BLOB_COMPILED)
        site->pushed_size = popped_size(blob, pc.address);
    blob->sites = site;
    JL_MUST(jl_map_put(&jvm->sites, key, (uintptr_t)site));
    return site;
}

void jl_jvm_tidy_blobs(struct jl_jvm *jvm)
{
    for (size_t i = 0; i < jvm->replaced_blobs.count; i++)
        empty_blob(jvm, jvm->replaced_blobs.items[i]);
    jvm->replaced_blobs.count = 0;
    if (jvm->copied_bytes <= MOST_COPIED_BYTES)
        return;
    for (size_t i = 0; i < jvm->blobs_by_serial.capacity; i++) {
        if (jvm->blobs_by_serial.slots[i].value)
            empty_blob(jvm, (struct jl_blob *)(uintptr_t)jvm->blobs_by_serial.slots[i].value);
    }
}

void jl_jvm_sweep_blobs(struct jl_jvm *jvm)
{
    jl_jvm_tidy_blobs(jvm);
    struct jl_map all = jvm->blobs_by_serial;
    jvm->blobs_by_serial = (struct jl_map){0};
    for (size_t i = 0; i < all.capacity; i++) {
        struct jl_blob *blob = (struct jl_blob *)(uintptr_t)all.slots[i].value;
        if (blob && blob->is_in_use) {
            blob->is_in_use = false;
            if (blob->method)
                blob->method->is_in_use = true;
            JL_MUST(jl_map_put(&jvm->blobs_by_serial, blob->serial, (uintptr_t)blob));
        } else if (blob) {
            empty_blob(jvm, blob);
            free(blob);
        }
    }
    jl_map_deinit(&all);
}
