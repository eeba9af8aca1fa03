/*
 * What the compilers record about a method's code. Records, sorted by pc, each lead to a scope. A
 * scope is a method, a place in its bytecode, and the scope into which that was inlined.
 */
#include "arch/x86_64/analysis/instruction.h"
#include "runtimes/hotspot/jvm.h"

enum {
    MOST_INSTRUCTIONS_TO_RECORD = 2000
};

static uint64_t offset_in(const struct jl_piece *header, uint64_t field)
{
    return jl_jvm_field(header, field, 4);
}

/* Up to JDK 22 everything follows the code. */
static void read_inside_blob(struct jl_jvm *jvm, struct jl_blob *blob,
                             const struct jl_piece *header)
{
    const struct jl_jvm_layout *layout = &jvm->layout;
    uint64_t metadata = header->address + offset_in(header, layout->metadata_offset);
    uint64_t scopes = jl_jvm_field(header, layout->scopes_begin, 8);
    uint64_t records = header->address + offset_in(header, layout->records_offset);
    uint64_t end = header->address + offset_in(header, layout->dependencies_offset);
    blob->metadata = jl_jvm_copy(jvm, metadata, scopes);
    blob->scopes = jl_jvm_copy(jvm, scopes, records);
    blob->records = jl_jvm_copy(jvm, records, end);
}

static void read_outside_blob(struct jl_jvm *jvm, struct jl_blob *blob,
                              const struct jl_piece *header)
{
    const struct jl_jvm_layout *layout = &jvm->layout;
    uint64_t data = jl_jvm_field(header, layout->immutable_data, 8);
    uint64_t scopes = data + offset_in(header, layout->scopes_offset);
    blob->records = jl_jvm_copy(jvm, data + offset_in(header, layout->records_offset), scopes);
    blob->scopes = jl_jvm_copy(jvm, scopes, data + offset_in(header, layout->immutable_data_size));
    if (jl_jvm_has(layout->mutable_data)) {
        data = jl_jvm_field(header, layout->mutable_data, 8);
        blob->metadata = jl_jvm_copy(jvm, data + offset_in(header, layout->relocation_size),
                                     data + offset_in(header, layout->mutable_data_size));
    } else {
        data = header->address + offset_in(header, layout->data_offset);
        blob->metadata = jl_jvm_copy(jvm, data + jl_jvm_field(header, layout->metadata_offset, 2),
                                     header->address + blob->identity.size);
    }
}

bool jl_jvm_read_nmethod(struct jl_jvm *jvm, struct jl_blob *blob, const struct jl_piece *header)
{
    const struct jl_jvm_layout *layout = &jvm->layout;
    blob->method = jl_jvm_method(jvm, blob->identity.method, false);
    if (!blob->method)
        return false;
    blob->level = (uint32_t)jl_jvm_field(header, layout->level, 1);
    blob->is_osr = offset_in(header, layout->entry_bci) != UINT32_MAX;
    blob->original_pc_slot = (uint32_t)offset_in(header, layout->original_pc);
    blob->verified_entry =
        jl_jvm_has(layout->verified_entry)
            ? jl_jvm_field(header, layout->verified_entry, 8)
            : blob->range.start + jl_jvm_field(header, layout->verified_entry_offset, 2);
    if (blob->kind == JL_BLOB_WRAPPER)
        return true;

    if (jl_jvm_has(layout->deopt_handler)) {
        blob->deopt_handlers[0] = jl_jvm_field(header, layout->deopt_handler, 8);
        blob->deopt_handlers[1] = jl_jvm_field(header, layout->handle_deopt_handler, 8);
    } else {
        blob->deopt_handlers[0] = header->address + offset_in(header, layout->deopt_handler_offset);
        blob->deopt_handlers[1] =
            header->address + offset_in(header, layout->handle_deopt_handler_offset);
    }
    if (jl_jvm_has(layout->immutable_data))
        read_outside_blob(jvm, blob, header);
    else
        read_inside_blob(jvm, blob, header);
    return true;
}

struct record {
    uint64_t address;
    uint32_t scope; /* 0: none */
};

static struct record record_numbered(const struct jl_jvm *jvm, const struct jl_blob *blob,
                                     size_t number)
{
    uint64_t start = number * jvm->layout.record_size;
    int32_t offset = (int32_t)jl_jvm_field(&blob->records, start + jvm->layout.record_pc, 4);
    return (struct record){
        blob->range.start + (uint64_t)(int64_t)offset,
        (uint32_t)jl_jvm_field(&blob->records, start + jvm->layout.record_scope, 4)};
}

static struct record first_record_from(const struct jl_jvm *jvm, const struct jl_blob *blob,
                                       uint64_t address)
{
    size_t count = blob->records.size / jvm->layout.record_size, low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (record_numbered(jvm, blob, middle).address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? record_numbered(jvm, blob, low) : (struct record){0};
}

bool jl_jvm_has_scope_at(const struct jl_jvm *jvm, const struct jl_blob *blob, uint64_t address)
{
    struct record record = first_record_from(jvm, blob, address);
    return record.address == address && record.scope;
}

/*
 * The first record that running on from an address would reach, with no branch taken. The next by
 * address may instead be that of a trap after the return, from any part of the method.
 */
static struct record record_ahead_of(const struct jl_jvm *jvm, const struct jl_blob *blob,
                                     uint64_t address)
{
    struct record record = first_record_from(jvm, blob, address);
    for (unsigned i = 0; i < MOST_INSTRUCTIONS_TO_RECORD; i++) {
        if (record.address == address)
            return record;
        struct jl_x86_instruction next;
        uint64_t offset = address - blob->code.address;
        if (!jl_piece_holds(&blob->code, address, 1) ||
            !jl_decode_bytes(blob->code.bytes + offset, blob->code.size - offset, address, &next) ||
            next.operation == JL_OP_RETURN || next.operation == JL_OP_TRAP ||
            (next.operation == JL_OP_JUMP && next.source.kind != JL_OPERAND_CONSTANT))
            break;
        address =
            next.operation == JL_OP_JUMP ? (uint64_t)next.source.number : jl_instruction_end(&next);
        if (next.operation == JL_OP_JUMP || address > record.address)
            record = first_record_from(jvm, blob, address);
    }
    return (struct record){0};
}

/* Innermost first. Returns 0 unless the scopes lead all the way out to the blob's own method. */
static size_t read_scopes(struct jl_jvm *jvm, const struct jl_blob *blob, uint32_t scope,
                          struct jl_source_place *places)
{
    struct jl_cursor cursor = jl_cursor_over(blob->scopes.bytes, blob->scopes.size);
    struct jl_java_method *method = NULL;
    size_t count = 0;
    for (uint32_t outer, index, place_plus_one; scope; scope = outer) {
        if (count == JL_MOST_PLACES || !jl_cursor_seek(&cursor, scope) ||
            !jl_jvm_take_packed(jvm, &cursor, &outer) ||
            !jl_jvm_take_packed(jvm, &cursor, &index) ||
            !jl_jvm_take_packed(jvm, &cursor, &place_plus_one) || index == 0)
            return 0;
        uint64_t address = jl_jvm_field(&blob->metadata, 8 * (uint64_t)(index - 1), 8);
        method =
            address == blob->method->address ? blob->method : jl_jvm_method(jvm, address, false);
        if (!method)
            return 0;
        method->is_in_use = true;
        places[count++] = jl_jvm_place(jvm, method, place_plus_one ? place_plus_one - 1 : 0);
    }
    return method == blob->method ? count : 0;
}

void jl_jvm_describe_pc(struct jl_jvm *jvm, const struct jl_blob *blob, struct jl_pc pc,
                        struct jl_frame_description *description)
{
    /*
     * Where all code is described, a record is at the end of the instructions that it covers.
     * Otherwise it holds for one pc, a poll or a call's return, and the next is only a guess.
     */
    bool is_in_prologue = !pc.is_return && pc.address < blob->frame_complete;
    struct record record = {0};
    if (!is_in_prologue)
        record = jvm->describes_all_code ? first_record_from(jvm, blob, jl_pc_for_lookup(pc) + 1)
                                         : record_ahead_of(jvm, blob, pc.address);
    struct jl_source_place *places = description->places;
    size_t count = read_scopes(jvm, blob, record.scope, places);
    bool is_exact = count && (jvm->describes_all_code || record.address == pc.address);
    description->is_approximate = blob->kind == JL_BLOB_COMPILED && !is_in_prologue && !is_exact;
    description->place_count = JL_MAX(count, 1);
    for (size_t i = 0; i < count / 2; i++) {
        struct jl_source_place inner = places[i];
        places[i] = places[count - 1 - i];
        places[count - 1 - i] = inner;
    }
    if (count)
        return;
    places[0] = jl_jvm_place(jvm, blob->method, 0);
    places[0].line = is_in_prologue ? places[0].line : 0;
}
