#include "runtimes/hotspot/nmethods.h"

#include "runtimes/hotspot/packed.h"
#include "runtimes/peek.h"

enum {
    MAX_INSTRUCTIONS_TO_RECORD = 2000
};

static uint64_t offset_in(const struct jl_piece *header, uint64_t field)
{
    return jl_copy_field(header, field, 4);
}

/* Up to JDK 22 everything follows the code. */
static void read_inside_blob(const struct jl_jvm *jvm, struct jl_blob *blob,
                             const struct jl_piece *header)
{
    const struct jl_jvm_layout *layout = jl_jvm_layout(jvm);
    uint64_t metadata = header->address + offset_in(header, layout->metadata_offset);
    uint64_t scopes = jl_jvm_has(layout->scopes_begin)
                          ? jl_copy_field(header, layout->scopes_begin, 8)
                          : header->address + offset_in(header, layout->scopes_offset);
    uint64_t records = header->address + offset_in(header, layout->records_offset);
    uint64_t end = header->address + offset_in(header, layout->dependencies_offset);
    blob->metadata = jl_peek_copy(jl_jvm_host(jvm), metadata, scopes);
    blob->scopes = jl_peek_copy(jl_jvm_host(jvm), scopes, records);
    blob->records = jl_peek_copy(jl_jvm_host(jvm), records, end);
}

static void read_outside_blob(const struct jl_jvm *jvm, struct jl_blob *blob,
                              const struct jl_piece *header)
{
    const struct jl_jvm_layout *layout = jl_jvm_layout(jvm);
    uint64_t data = jl_copy_field(header, layout->immutable_data, 8);
    uint64_t scopes = data + offset_in(header, layout->scopes_offset);
    blob->records =
        jl_peek_copy(jl_jvm_host(jvm), data + offset_in(header, layout->records_offset), scopes);
    blob->scopes = jl_peek_copy(jl_jvm_host(jvm), scopes,
                                data + offset_in(header, layout->immutable_data_size));
    if (jl_jvm_has(layout->mutable_data)) {
        data = jl_copy_field(header, layout->mutable_data, 8);
        blob->metadata =
            jl_peek_copy(jl_jvm_host(jvm), data + offset_in(header, layout->relocation_size),
                         data + offset_in(header, layout->mutable_data_size));
    } else {
        data = header->address + offset_in(header, layout->data_offset);
        blob->metadata =
            jl_peek_copy(jl_jvm_host(jvm), data + jl_copy_field(header, layout->metadata_offset, 2),
                         header->address + blob->identity.size);
    }
}

void jl_nmethod_read(const struct jl_jvm *jvm, struct jl_blob *blob, const struct jl_piece *header)
{
    const struct jl_jvm_layout *layout = jl_jvm_layout(jvm);
    blob->level = (uint32_t)jl_copy_field(header, layout->level, 1);
    blob->is_osr = offset_in(header, layout->entry_bci) != UINT32_MAX;
    blob->original_pc_slot = (uint32_t)offset_in(header, layout->original_pc);
    blob->verified_entry =
        jl_jvm_has(layout->verified_entry)
            ? jl_copy_field(header, layout->verified_entry, 8)
            : blob->range.start + jl_copy_field(header, layout->verified_entry_offset, 2);
    if (blob->kind == JL_BLOB_WRAPPER)
        return;

    if (jl_jvm_has(layout->stub_offset))
        blob->stubs = header->address + offset_in(header, layout->stub_offset);
    if (jl_jvm_has(layout->deopt_handler)) {
        blob->deopt_handlers[0] = jl_copy_field(header, layout->deopt_handler, 8);
        blob->deopt_handlers[1] = jl_copy_field(header, layout->handle_deopt_handler, 8);
    } else {
        blob->deopt_handlers[0] = header->address + offset_in(header, layout->deopt_handler_offset);
        blob->deopt_handlers[1] =
            header->address + offset_in(header, layout->handle_deopt_handler_offset);
    }
    if (jl_jvm_has(layout->immutable_data))
        read_outside_blob(jvm, blob, header);
    else
        read_inside_blob(jvm, blob, header);
}

struct record {
    uint64_t address;
    uint32_t scope; /* 0: none */
};

static struct record record_numbered(const struct jl_jvm_layout *layout, const struct jl_blob *blob,
                                     size_t number)
{
    uint64_t start = number * layout->record_size;
    int32_t offset = (int32_t)jl_copy_field(&blob->records, start + layout->record_pc, 4);
    return (struct record){
        blob->range.start + (uint64_t)(int64_t)offset,
        (uint32_t)jl_copy_field(&blob->records, start + layout->record_scope, 4)};
}

static struct record first_record_from(const struct jl_jvm *jvm, const struct jl_blob *blob,
                                       uint64_t address)
{
    const struct jl_jvm_layout *layout = jl_jvm_layout(jvm);
    size_t count = blob->records.size / layout->record_size, low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (record_numbered(layout, blob, middle).address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? record_numbered(layout, blob, low) : (struct record){0};
}

bool jl_nmethod_has_scope_at(const struct jl_jvm *jvm, const struct jl_blob *blob, uint64_t address)
{
    struct record record = first_record_from(jvm, blob, address);
    return record.address == address && record.scope;
}

/*
 * The first record that running on from an address would reach, with no branch taken. The next by
 * address may instead be that of a trap after the return, from any part of the method.
 */
static struct record record_ahead_of(const struct jl_jvm *jvm, const struct jl_jvm_cpu *cpu,
                                     const struct jl_blob *blob, uint64_t address)
{
    struct record record = first_record_from(jvm, blob, address);
    for (unsigned i = 0; i < MAX_INSTRUCTIONS_TO_RECORD; i++) {
        if (record.address == address)
            return record;
        bool is_jump;
        address = cpu->next_pc(blob, address, &is_jump);
        if (!address)
            break;
        if (is_jump || address > record.address)
            record = first_record_from(jvm, blob, address);
    }
    return (struct record){0};
}

/* Innermost first. Returns 0 unless the scopes lead all the way out to the blob's own method. */
static size_t read_scopes(struct jl_java_methods *methods, uint32_t version,
                          const struct jl_blob *blob, uint32_t scope,
                          struct jl_source_place *places)
{
    struct jl_cursor cursor = jl_cursor_over(blob->scopes.bytes, blob->scopes.size);
    struct jl_java_method *method = NULL;
    size_t count = 0;
    for (uint32_t outer, index, place_plus_one; scope; scope = outer) {
        if (count == JL_MAX_PLACES || !jl_cursor_seek(&cursor, scope) ||
            !jl_jvm_take_packed(version, &cursor, &outer) ||
            !jl_jvm_take_packed(version, &cursor, &index) ||
            !jl_jvm_take_packed(version, &cursor, &place_plus_one) || index == 0)
            return 0;
        uint64_t address = jl_copy_field(&blob->metadata, 8 * (uint64_t)(index - 1), 8);
        method = address == blob->method->address ? blob->method
                                                  : jl_java_method_at(methods, address, false);
        if (!method)
            return 0;
        method->is_in_use = true;
        places[count++] =
            jl_java_method_place(methods, method, place_plus_one ? place_plus_one - 1 : 0);
    }
    return method == blob->method ? count : 0;
}

void jl_nmethod_describe_pc(const struct jl_jvm *jvm, struct jl_java_methods *methods,
                            const struct jl_jvm_cpu *cpu, const struct jl_blob *blob,
                            struct jl_pc pc, struct jl_frame_description *description)
{
    /*
     * Where all code is described, a record is at the end of the instructions that it covers.
     * Otherwise it holds for one pc, a poll or a call's return, and the next is only a guess.
     */
    bool is_in_prologue = !pc.is_return && pc.address < blob->frame_complete;
    struct record record = {0};
    if (!is_in_prologue)
        record = jl_jvm_describes_all_code(jvm)
                     ? first_record_from(jvm, blob, jl_pc_for_lookup(pc) + 1)
                     : record_ahead_of(jvm, cpu, blob, pc.address);
    struct jl_source_place *places = description->places;
    size_t count = read_scopes(methods, jl_jvm_layout(jvm)->version, blob, record.scope, places);
    bool is_exact = count && (jl_jvm_describes_all_code(jvm) || record.address == pc.address);
    description->is_approximate = blob->kind == JL_BLOB_COMPILED && !is_in_prologue && !is_exact;
    description->place_count = JL_MAX(count, 1);
    for (size_t i = 0; i < count / 2; i++) {
        struct jl_source_place inner = places[i];
        places[i] = places[count - 1 - i];
        places[count - 1 - i] = inner;
    }
    if (count)
        return;
    places[0] = jl_java_method_place(methods, blob->method, 0);
    places[0].line = is_in_prologue ? places[0].line : 0;
}
