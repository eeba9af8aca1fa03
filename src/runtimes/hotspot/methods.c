#include "runtimes/hotspot/methods.h"

#include "runtimes/hotspot/packed.h"
#include "runtimes/hotspot/symbols.h"
#include "runtimes/peek.h"
#include "support/must.h"

enum {
    MAX_LINE_TABLE_SIZE = 64 << 10,
    HAS_LINE_TABLE = 1
};

struct jl_java_methods {
    struct jl_jvm *jvm;
    const struct jl_runtime_host *host;
    const struct jl_jvm_layout *layout;
    struct jl_map by_address; /* only the current methods */
    struct jl_map by_serial;
};

static char *read_source_path(const struct jl_java_methods *methods, uint64_t pool, uint64_t holder,
                              const char *class_name)
{
    const struct jl_jvm_layout *layout = methods->layout;
    uint64_t place = jl_jvm_has(layout->pool_source_index) ? pool + layout->pool_source_index
                                                           : holder + layout->class_source_index;
    char *file = jl_jvm_pool_symbol(methods->jvm, pool, jl_peek_number(methods->host, place, 2));
    if (!file)
        return NULL;
    const char *slash = strrchr(class_name, '/');
    char *path =
        jl_must_format("%.*s%s", slash ? (int)(slash + 1 - class_name) : 0, class_name, file);
    free(file);
    return path;
}

static char *qualified_name(char *class_name, const char *method_name)
{
    /* A hidden class's name ends in its address, which would differ from run to run. */
    char *suffix = strstr(class_name, "+0x");
    if (suffix)
        *suffix = '\0';
    for (char *slash = class_name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return jl_must_format("%s.%s", class_name, method_name);
}

static bool read_names(const struct jl_java_methods *methods, const struct jl_piece *constant_part,
                       struct jl_java_method *method)
{
    const struct jl_jvm_layout *layout = methods->layout;
    uint64_t pool = jl_copy_field(constant_part, layout->pool, 8);
    uint64_t holder = jl_peek_word(methods->host, pool + layout->pool_holder);
    char *class_name =
        jl_jvm_symbol(methods->jvm, jl_peek_word(methods->host, holder + layout->class_name));
    if (!class_name)
        return false;
    char *name =
        jl_jvm_pool_symbol(methods->jvm, pool, jl_copy_field(constant_part, layout->name_index, 2));
    method->signature = jl_jvm_pool_symbol(
        methods->jvm, pool, jl_copy_field(constant_part, layout->signature_index, 2));
    if (name && method->signature && method->signature[0] == '(') {
        method->file = read_source_path(methods, pool, holder, class_name);
        method->name = qualified_name(class_name, name);
    }
    free(class_name);
    free(name);
    return method->name != NULL;
}

struct line_entry {
    uint32_t bytecode_index, line;
};

static bool add_signed(const struct jl_java_methods *methods, struct jl_cursor *table,
                       uint32_t *sum)
{
    uint32_t zigzag;
    if (!jl_jvm_take_packed(methods->layout->version, table, &zigzag))
        return false;
    *sum += zigzag >> 1 ^ (0 - (zigzag & 1));
    return true;
}

static bool take_line(const struct jl_java_methods *methods, struct jl_cursor *table,
                      struct line_entry *entry)
{
    uint8_t byte;
    if (!jl_take_u8(table, &byte) || byte == 0)
        return false;
    if (byte == 0xff)
        return add_signed(methods, table, &entry->bytecode_index) &&
               add_signed(methods, table, &entry->line);
    entry->bytecode_index += byte >> 3;
    entry->line += byte & 7;
    return true;
}

static uint32_t line_at(const struct jl_java_methods *methods, const struct jl_java_method *method,
                        uint32_t bytecode_index)
{
    struct jl_cursor table = jl_cursor_over(method->lines.bytes, method->lines.size);
    struct line_entry entry = {0}, best = {0};
    while (take_line(methods, &table, &entry)) {
        if (entry.bytecode_index == bytecode_index)
            return entry.line;
        if (entry.bytecode_index < bytecode_index && entry.bytecode_index >= best.bytecode_index)
            best = entry;
    }
    return best.line;
}

struct jl_source_place jl_java_method_place(const struct jl_java_methods *methods,
                                            const struct jl_java_method *method,
                                            uint32_t bytecode_index)
{
    return (struct jl_source_place){method->name, method->file, method->first_line,
                                    line_at(methods, method, bytecode_index)};
}

static void destroy_method(struct jl_java_method *method)
{
    free(method->name);
    free(method->signature);
    free(method->file);
    jl_copy_free(&method->lines);
    free(method);
}

static struct jl_java_method *read_method(struct jl_java_methods *methods, uint64_t address)
{
    const struct jl_jvm_layout *layout = methods->layout;
    unsigned char bytes[JL_JVM_MAX_TYPE_SIZE];
    struct jl_piece constant_part = {jl_peek_word(methods->host, address + layout->const_method),
                                     (size_t)layout->const_method_size, bytes};
    if (!constant_part.address ||
        !methods->host->read(methods->host->context, constant_part.address, bytes,
                             constant_part.size))
        return NULL;
    struct jl_java_method *method = jl_must_alloc(1, sizeof *method);
    method->address = address;
    method->bytecodes = constant_part.address + constant_part.size;
    method->bytecode_size = (uint32_t)jl_copy_field(&constant_part, layout->bytecode_size, 2);
    method->max_stack = (uint32_t)jl_copy_field(&constant_part, layout->max_stack, 2);
    if (!read_names(methods, &constant_part, method)) {
        destroy_method(method);
        return NULL;
    }
    if (jl_copy_field(&constant_part, layout->method_flags, 2) & HAS_LINE_TABLE) {
        uint64_t start = method->bytecodes + method->bytecode_size;
        uint64_t end =
            constant_part.address + 8 * jl_copy_field(&constant_part, layout->method_words, 4);
        method->lines =
            jl_peek_copy(methods->host, start, JL_MIN(end, start + MAX_LINE_TABLE_SIZE));
        method->first_line = line_at(methods, method, 0);
    }
    return method;
}

static bool is_same_method(const struct jl_java_method *one, const struct jl_java_method *other)
{
    return one->bytecodes == other->bytecodes && one->bytecode_size == other->bytecode_size &&
           one->first_line == other->first_line && strcmp(one->name, other->name) == 0 &&
           strcmp(one->signature, other->signature) == 0;
}

struct jl_java_method *jl_java_method_at(struct jl_java_methods *methods, uint64_t address,
                                         bool is_suspect)
{
    if (!address || address % 8 != 0)
        return NULL;
    /* Freed memory looks the same for a while, so only a later sample shows that a method lives. */
    struct jl_java_method *known = jl_map_get_pointer(&methods->by_address, address);
    if (jl_jvm_is_gone(methods->jvm) ||
        (known && (jl_jvm_is_from_this_look(methods->jvm, known->check) ||
                   (!is_suspect && !jl_jvm_may_have_unloaded_since(methods->jvm, known->check)))))
        return known;

    struct jl_java_method *method = read_method(methods, address);
    /* Another method may have come and gone between the last check and now. */
    if (known && (!method || known->is_at_reused_address))
        known->doubtful_until = jl_jvm_doubtful_until(methods->jvm);
    if (!method) /* it may have been unloaded since the sample */
        return known;
    if (known && is_same_method(known, method)) {
        destroy_method(method);
        method = known;
    } else {
        method->serial = jl_jvm_next_serial(methods->jvm);
        method->is_at_reused_address = known != NULL;
        method->doubtful_until = jl_jvm_doubtful_until(methods->jvm);
        JL_MUST(jl_map_put(&methods->by_address, address, (uintptr_t)method) &&
                jl_map_put(&methods->by_serial, method->serial, (uintptr_t)method));
    }
    method->check = jl_jvm_check_now(methods->jvm);
    return method;
}

void jl_java_methods_sweep(struct jl_java_methods *methods)
{
    struct jl_map all = methods->by_serial;
    methods->by_serial = (struct jl_map){0};
    for (size_t i = 0; i < all.capacity; i++) {
        struct jl_java_method *method = (struct jl_java_method *)(uintptr_t)all.slots[i].value;
        if (method && method->is_in_use) {
            method->is_in_use = false;
            JL_MUST(jl_map_put(&methods->by_serial, method->serial, (uintptr_t)method));
        } else if (method) {
            if (jl_map_get_pointer(&methods->by_address, method->address) == method)
                jl_map_remove(&methods->by_address, method->address);
            destroy_method(method);
        }
    }
    jl_map_deinit(&all);
}

struct jl_java_method *jl_java_method_by_serial(const struct jl_java_methods *methods,
                                                uint32_t serial)
{
    return jl_map_get_pointer(&methods->by_serial, serial);
}

uint64_t jl_java_method_tag(const struct jl_java_methods *methods,
                            const struct jl_java_method *method, uint32_t bytecode_index)
{
    return method ? jl_jvm_tag(methods->jvm, method->serial, bytecode_index, method->doubtful_until)
                  : jl_frame_tag(JL_JVM_UNKNOWN_METHOD, 0);
}

struct jl_java_methods *jl_java_methods_create(struct jl_jvm *jvm)
{
    struct jl_java_methods methods = {jvm, jl_jvm_host(jvm), jl_jvm_layout(jvm)};
    return jl_must_copy(&methods, sizeof methods);
}

void jl_java_methods_destroy(struct jl_java_methods *methods)
{
    /* The first sweep leaves nothing marked as in use. */
    jl_java_methods_sweep(methods);
    jl_java_methods_sweep(methods);
    jl_map_deinit(&methods->by_address);
    free(methods);
}
