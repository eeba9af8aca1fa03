#include "runtimes/hotspot/objects.h"

#include "runtimes/code_points.h"
#include "runtimes/hotspot/packed.h"
#include "runtimes/hotspot/symbols.h"
#include "runtimes/peek.h"
#include "support/must.h"

enum {
    MAX_FIELDS = 256,
    MAX_CHARACTERS = 256,
    MAX_NARROW_SHIFT = 8,
    ARRAY_DATA = 4, /* in the JVM's own Array<u1> and Array<u2>, after the length */
};

struct class_field {
    uint32_t name, signature; /* in the class's pool */
    uint32_t offset;
};

struct class_fields {
    uint64_t pool;
    size_t count;
    struct class_field items[MAX_FIELDS];
};

/* Up to JDK 20: access flags, name, signature, initial value, and the offset above two tag bits. */
static bool take_field_slots(struct jl_cursor *cursor, struct class_field *field)
{
    uint16_t slots[6];
    if (!jl_take_bytes(cursor, slots, sizeof slots))
        return false;
    *field = (struct class_field){slots[1], slots[2], (slots[4] | (uint32_t)slots[5] << 16) >> 2};
    return true;
}

static bool take_streamed_field(uint32_t version, struct jl_cursor *cursor,
                                struct class_field *field)
{
    enum {
        FLAGS_WITH_A_VALUE = 1 | 4 | 16 /* initialised, generic, contended */
    };
    uint32_t access, flags, value;
    if (!jl_jvm_take_packed(version, cursor, &field->name) ||
        !jl_jvm_take_packed(version, cursor, &field->signature) ||
        !jl_jvm_take_packed(version, cursor, &field->offset) ||
        !jl_jvm_take_packed(version, cursor, &access) ||
        !jl_jvm_take_packed(version, cursor, &flags))
        return false;
    for (flags &= FLAGS_WITH_A_VALUE; flags; flags &= flags - 1) {
        if (!jl_jvm_take_packed(version, cursor, &value))
            return false;
    }
    return true;
}

/* Those that the class declares, without any that the JVM has added. */
static void read_fields(const struct jl_jvm *jvm, uint64_t class_variable,
                        struct class_fields *fields)
{
    const struct jl_runtime_host *host = jl_jvm_host(jvm);
    const struct jl_jvm_layout *layout = jl_jvm_layout(jvm);
    bool is_stream = jl_jvm_has(layout->field_stream);
    uint64_t holder = jl_peek_word(host, class_variable);
    uint64_t array =
        jl_peek_word(host, holder + (is_stream ? layout->field_stream : layout->class_fields));
    uint64_t size = jl_peek_number(host, array, 4) * (is_stream ? 1 : 2);
    struct jl_piece copy = jl_peek_copy(host, array + ARRAY_DATA, array + ARRAY_DATA + size);
    struct jl_cursor cursor = jl_cursor_over(copy.bytes, copy.size);
    uint32_t count, added;
    if (!is_stream)
        count = (uint32_t)jl_peek_number(host, holder + layout->field_count, 2);
    else if (!jl_jvm_take_packed(layout->version, &cursor, &count) ||
             !jl_jvm_take_packed(layout->version, &cursor, &added))
        count = 0;
    fields->pool = jl_peek_word(host, holder + layout->class_pool);
    for (fields->count = 0; fields->count < JL_MIN(count, (uint32_t)MAX_FIELDS); fields->count++) {
        struct class_field *field = &fields->items[fields->count];
        if (!(is_stream ? take_streamed_field(layout->version, &cursor, field)
                        : take_field_slots(&cursor, field)))
            break;
    }
    jl_copy_free(&copy);
}

static bool is_symbol(const struct jl_jvm *jvm, uint64_t pool, uint32_t index, const char *text)
{
    char *symbol = jl_jvm_pool_symbol(jvm, pool, index);
    bool is_same = symbol && strcmp(symbol, text) == 0;
    free(symbol);
    return is_same;
}

static uint32_t find_field(const struct jl_jvm *jvm, const struct class_fields *fields,
                           const char *name, const char *signature)
{
    for (const struct class_field *field = fields->items; field < fields->items + fields->count;
         field++) {
        if (is_symbol(jvm, fields->pool, field->name, name) &&
            is_symbol(jvm, fields->pool, field->signature, signature))
            return field->offset;
    }
    return 0;
}

uint32_t jl_java_field_offset(const struct jl_jvm *jvm, uint64_t class_variable, const char *name,
                              const char *signature)
{
    struct class_fields fields;
    read_fields(jvm, class_variable, &fields);
    return find_field(jvm, &fields, name, signature);
}

bool jl_java_objects_init(struct jl_java_objects *objects, const struct jl_jvm *jvm,
                          const struct jl_jvm_cpu *cpu)
{
    const struct jl_runtime_host *host = jl_jvm_host(jvm);
    const struct jl_jvm_layout *layout = jl_jvm_layout(jvm);
    struct class_fields string;
    read_fields(jvm, layout->string_class, &string);
    *objects = (struct jl_java_objects){
        .jvm = jvm,
        .cpu = cpu,
        .header_size = UINT32_MAX,
        .string_value = find_field(jvm, &string, "value", layout->version == 8 ? "[C" : "[B"),
        .string_coder = find_field(jvm, &string, "coder", "B")};
    if (!objects->string_value)
        return false;
    /* Three flags decide how large a header is. A String has a field straight after it. */
    for (size_t i = 0; i < string.count; i++)
        objects->header_size = JL_MIN(objects->header_size, string.items[i].offset);
    objects->has_narrow_references = jl_jvm_read_flag(host, layout, "UseCompressedOops").is_on;
    objects->has_stale_references =
        !objects->has_narrow_references && jl_jvm_read_flag(host, layout, "UseZGC").is_on;
    objects->has_coloured_references =
        objects->has_stale_references &&
        (layout->version >= 24 || jl_jvm_read_flag(host, layout, "ZGenerational").is_on);
    objects->narrow_base = jl_peek_word(host, layout->narrow_base);
    objects->narrow_shift = jl_peek_number(host, layout->narrow_shift, 4);
    return objects->narrow_shift <= MAX_NARROW_SHIFT;
}

uint64_t jl_java_follow_root(const struct jl_java_objects *objects, uint64_t slot)
{
    uint64_t reference = jl_peek_word(jl_jvm_host(objects->jvm), slot);
    return objects->has_coloured_references ? objects->cpu->uncolour(reference) : reference;
}

uint64_t jl_java_follow_field(const struct jl_java_objects *objects, uint64_t field)
{
    if (!objects->has_narrow_references)
        return jl_java_follow_root(objects, field);
    uint64_t narrow = jl_peek_number(jl_jvm_host(objects->jvm), field, 4);
    return narrow ? objects->narrow_base + (narrow << objects->narrow_shift) : 0;
}

static char *text_of_units(const unsigned char *bytes, size_t count, size_t unit_size)
{
    uint16_t units[MAX_CHARACTERS] = {0};
    for (size_t i = 0; i < count; i++)
        memcpy(&units[i], bytes + i * unit_size, unit_size);
    return jl_text_of_utf16(units, count);
}

char *jl_java_string_text(const struct jl_java_objects *objects, uint64_t string)
{
    const struct jl_runtime_host *host = jl_jvm_host(objects->jvm);
    uint64_t array = string ? jl_java_follow_field(objects, string + objects->string_value) : 0;
    uint64_t length = jl_peek_number(host, array + objects->header_size, 4), unit_size = 2;
    if (objects->string_coder) { /* from JDK 9 the array is of bytes, and often holds Latin-1 */
        unit_size = jl_peek_number(host, string + objects->string_coder, 1) ? 2 : 1;
        length /= unit_size;
    }
    uint64_t elements = array + objects->header_size + 4;
    if (jl_jvm_layout(objects->jvm)->version < 23)
        elements += -elements % 8;
    unsigned char bytes[2 * MAX_CHARACTERS];
    length = JL_MIN(length, (uint64_t)MAX_CHARACTERS);
    return array && length && host->read(host->context, elements, bytes, length * unit_size)
               ? text_of_units(bytes, length, unit_size)
               : NULL;
}

uint64_t jl_java_heap_epoch(const struct jl_java_objects *objects)
{
    const struct jl_runtime_host *host = jl_jvm_host(objects->jvm);
    const struct jl_jvm_layout *layout = jl_jvm_layout(objects->jvm);
    uint64_t heap = jl_peek_word(host, layout->java_heap);
    return jl_peek_number(host, heap + layout->is_collecting, 1)
               ? 0
               : 1 + jl_peek_number(host, heap + layout->collection_count, 4);
}
