#include "runtimes/hotspot/layout.h"

#include <stdio.h>

#include "runtimes/peek.h"

enum {
    HOTSPOT_OF_JDK_8 = 25,
    OLDEST_HOTSPOT = 20,
    MAX_ENTRIES = 8192,
    MAX_ENTRY_SIZE = 128,
    MAX_NAME_SIZE = 80
};

/* Where rows share an item, any one of them will do. A row with no field is the type's size. */
struct wanted {
    const char *type, *field;
    size_t item;
    bool is_optional;
};

/* clang-format off */
#define NEED(type, field, item) {type, field, offsetof(struct jl_jvm_layout, item), false}
#define WANT(type, field, item) {type, field, offsetof(struct jl_jvm_layout, item), true}
/* clang-format on */

static const struct wanted wanted_items[] = {
    NEED("Abstract_VM_Version", "_vm_major_version", major_version),
    NEED("CodeCache", "_heaps", heaps),
    NEED("CodeCache", "_heap", heaps),
    NEED("AbstractInterpreter", "_code", interpreter_code),
    NEED("StubRoutines", "_call_stub_return_address", call_stub_return),
    WANT("PerfMemory", "_start", counters_start),
    WANT("PerfMemory", "_top", counters_top),
    WANT("JVMFlag", "flags", flag_list),
    WANT("JVMFlag", "numFlags", flag_count),
    WANT("JVMFlag", NULL, flag_size),
    WANT("JVMFlag", "_name", flag_name),
    WANT("JVMFlag", "_addr", flag_value),
    WANT("JVMFlag", "_flags", flag_origin),
    WANT("Flag", "flags", flag_list),
    WANT("Flag", "numFlags", flag_count),
    WANT("Flag", NULL, flag_size),
    WANT("Flag", "_name", flag_name),
    WANT("Flag", "_addr", flag_value),
    WANT("Flag", "_flags", flag_origin),
    NEED("GrowableArrayBase", "_len", array_length),
    NEED("GenericGrowableArray", "_len", array_length),
    NEED("GrowableArray<int>", "_data", array_data),
    NEED("CodeHeap", "_memory", heap_memory),
    NEED("CodeHeap", "_segmap", heap_segment_map),
    NEED("CodeHeap", "_log2_segment_size", heap_segment_shift),
    NEED("VirtualSpace", "_low_boundary", space_low),
    NEED("VirtualSpace", "_high_boundary", space_high),
    NEED("HeapBlock", NULL, block_size),
    NEED("HeapBlock::Header", "_used", block_used),
    NEED("CodeBlob", "_name", blob_name),
    NEED("CodeBlob", "_size", blob_size),
    NEED("CodeBlob", "_frame_size", frame_size),
    NEED("CodeBlob", "_frame_complete_offset", frame_complete),
    NEED("CodeBlob", "_data_offset", data_offset),
    WANT("CodeBlob", "_code_begin", code_begin),
    WANT("CodeBlob", "_code_end", code_end),
    WANT("CodeBlob", "_code_offset", code_offset),
    WANT("CodeBlob", "_mutable_data", mutable_data),
    WANT("CodeBlob", "_mutable_data_size", mutable_data_size),
    WANT("CodeBlob", "_relocation_size", relocation_size),
    NEED("nmethod", NULL, nmethod_size),
    NEED("nmethod", "_method", method),
    NEED("CompiledMethod", "_method", method),
    NEED("nmethod", "_compile_id", compile_id),
    NEED("nmethod", "_comp_level", level),
    NEED("nmethod", "_entry_bci", entry_bci),
    NEED("nmethod", "_orig_pc_offset", original_pc),
    WANT("nmethod", "_stub_offset", stub_offset),
    WANT("nmethod", "_verified_entry_point", verified_entry),
    WANT("nmethod", "_verified_entry_offset", verified_entry_offset),
    WANT("CompiledMethod", "_deopt_handler_begin", deopt_handler),
    WANT("CompiledMethod", "_deopt_mh_handler_begin", handle_deopt_handler),
    WANT("nmethod", "_deopt_handler_offset", deopt_handler_offset),
    WANT("nmethod", "_deopt_handler_entry_offset", deopt_handler_offset),
    WANT("nmethod", "_deoptimize_offset", deopt_handler_offset),
    WANT("nmethod", "_deopt_mh_handler_offset", handle_deopt_handler_offset),
    WANT("nmethod", "_deoptimize_mh_offset", handle_deopt_handler_offset),
    WANT("nmethod", "_metadata_offset", metadata_offset),
    NEED("nmethod", "_scopes_pcs_offset", records_offset),
    WANT("nmethod", "_dependencies_offset", dependencies_offset),
    WANT("CompiledMethod", "_scopes_data_begin", scopes_begin),
    WANT("nmethod", "_scopes_data_offset", scopes_offset),
    WANT("nmethod", "_immutable_data", immutable_data),
    WANT("nmethod", "_immutable_data_size", immutable_data_size),
    NEED("PcDesc", NULL, record_size),
    NEED("PcDesc", "_pc_offset", record_pc),
    NEED("PcDesc", "_scope_decode_offset", record_scope),
    NEED("Method", "_constMethod", const_method),
    NEED("ConstMethod", NULL, const_method_size),
    NEED("ConstMethod", "_constMethod_size", method_words),
    NEED("ConstMethod", "_flags", method_flags),
    NEED("ConstMethod", "_flags._flags", method_flags),
    NEED("ConstMethod", "_constants", pool),
    NEED("ConstMethod", "_code_size", bytecode_size),
    NEED("ConstMethod", "_name_index", name_index),
    NEED("ConstMethod", "_signature_index", signature_index),
    NEED("ConstMethod", "_max_stack", max_stack),
    NEED("ConstantPool", NULL, pool_size),
    NEED("ConstantPool", "_pool_holder", pool_holder),
    WANT("ConstantPool", "_source_file_name_index", pool_source_index),
    NEED("Klass", "_name", class_name),
    WANT("InstanceKlass", "_source_file_name_index", class_source_index),
    NEED("Symbol", "_length", symbol_length),
    NEED("Symbol", "_body", symbol_body),
    NEED("StubQueue", "_stub_buffer", queue_buffer),
    NEED("StubQueue", "_queue_end", queue_end),
    NEED("InterpreterCodelet", "_size", codelet_size),
    NEED("InterpreterCodelet", "_description", codelet_description),
    WANT("Threads", "_thread_list", first_thread),
    WANT("JavaThread", "_next", next_thread),
    WANT("ThreadsSMRSupport", "_java_thread_list", thread_list),
    WANT("ThreadsList", "_length", list_length),
    WANT("ThreadsList", "_threads", list_threads),
    WANT("JavaThread", "_threadObj", thread_object),
    WANT("JavaThread", "_stack_base", stack_base),
    WANT("JavaThread", "_stack_size", stack_size),
    WANT("vmClasses", "_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]", thread_class),
    WANT("vmClasses", "_klasses[static_cast<int>(vmClassID::String_klass_knum)]", string_class),
    WANT("SystemDictionary", "_well_known_klasses[SystemDictionary::Thread_klass_knum]",
         thread_class),
    WANT("SystemDictionary", "_well_known_klasses[SystemDictionary::String_klass_knum]",
         string_class),
    WANT("InstanceKlass", "_constants", class_pool),
    WANT("InstanceKlass", "_fields", class_fields),
    WANT("InstanceKlass", "_java_fields_count", field_count),
    WANT("InstanceKlass", "_fieldinfo_stream", field_stream),
    WANT("CompressedOops", "_base", narrow_base),
    WANT("CompressedOops", "_shift", narrow_shift),
    WANT("CompressedOops", "_narrow_oop._base", narrow_base),
    WANT("CompressedOops", "_narrow_oop._shift", narrow_shift),
    WANT("Universe", "_narrow_oop._base", narrow_base),
    WANT("Universe", "_narrow_oop._shift", narrow_shift),
    WANT("Universe", "_collectedHeap", java_heap),
    WANT("CollectedHeap", "_is_stw_gc_active", is_collecting),
    WANT("CollectedHeap", "_is_gc_active", is_collecting),
    WANT("CollectedHeap", "_total_collections", collection_count),
};

static uint64_t *item_of(struct jl_jvm_layout *layout, const struct wanted *wanted)
{
    return (uint64_t *)(void *)((char *)layout + wanted->item);
}

static uint64_t exported(const struct jl_runtime_host *host, const char *table, const char *suffix)
{
    char name[64];
    snprintf(name, sizeof name, "gHotSpotVM%s%s", table, suffix);
    uint64_t address = host->find_symbol(host->context, name);
    return address ? jl_peek_number(host, address, 8) : JL_JVM_ABSENT;
}

static bool is_wanted_type(const char *type)
{
    for (size_t i = 0; i < JL_COUNT_OF(wanted_items); i++) {
        if (strcmp(wanted_items[i].type, type) == 0)
            return true;
    }
    return false;
}

static void note_item(struct jl_jvm_layout *layout, const char *type, const char *field,
                      uint64_t value)
{
    for (size_t i = 0; i < JL_COUNT_OF(wanted_items); i++) {
        const struct wanted *wanted = &wanted_items[i];
        if (strcmp(wanted->type, type) == 0 &&
            strcmp(wanted->field ? wanted->field : "", field) == 0)
            *item_of(layout, wanted) = value;
    }
}

/* The table "Struct" lists fields, and "Type" sizes. Each lacks some of the other's columns. */
static void read_table(const struct jl_runtime_host *host, struct jl_jvm_layout *layout,
                       const char *table, const char *value_column)
{
    uint64_t address = exported(host, table, "s");
    uint64_t stride = exported(host, table, "EntryArrayStride");
    uint64_t type_at = exported(host, table, "EntryTypeNameOffset");
    uint64_t value_at = exported(host, table, value_column);
    bool has_fields = strcmp(table, "Struct") == 0;
    uint64_t field_at = has_fields ? exported(host, table, "EntryFieldNameOffset") : JL_JVM_ABSENT;
    uint64_t static_at = has_fields ? exported(host, table, "EntryAddressOffset") : JL_JVM_ABSENT;

    unsigned char bytes[MAX_ENTRY_SIZE];
    struct jl_piece entry = {0, (size_t)JL_MIN(stride, sizeof bytes), bytes};
    char type[MAX_NAME_SIZE] = "", field[MAX_NAME_SIZE] = "";
    bool is_wanted = false;
    for (uint64_t i = 0, last_name = 0; i < MAX_ENTRIES; i++) {
        if (!host->read(host->context, address + i * stride, bytes, entry.size))
            return;
        uint64_t name = jl_copy_field(&entry, type_at, 8);
        if (!name)
            return;
        if (name != last_name) {
            jl_peek_text(host, name, type, sizeof type);
            is_wanted = is_wanted_type(type);
            last_name = name;
        }
        if (!is_wanted)
            continue;
        if (has_fields)
            jl_peek_text(host, jl_copy_field(&entry, field_at, 8), field, sizeof field);
        uint64_t place = jl_copy_field(&entry, static_at, 8);
        note_item(layout, type, field, place ? place : jl_copy_field(&entry, value_at, 8));
    }
}

static uint64_t find_symbol_behind_cache(void *context, const char *name)
{
    const struct jl_runtime_host *host = ((struct jl_peek_cache *)context)->host;
    return host->find_symbol(host->context, name);
}

/* The tables and their strings take thousands of small reads. */
static void read_tables(const struct jl_runtime_host *host, struct jl_jvm_layout *layout)
{
    struct jl_peek_cache cache = {.host = host};
    struct jl_runtime_host cached = {
        .context = &cache, .read = jl_peek_cached, .find_symbol = find_symbol_behind_cache};
    read_table(&cached, layout, "Struct", "EntryOffsetOffset");
    read_table(&cached, layout, "Type", "EntrySizeOffset");
}

static bool is_usable(struct jl_jvm_layout *layout, uint32_t version, struct jl_error *error)
{
    for (size_t i = 0; i < JL_COUNT_OF(wanted_items); i++) {
        const struct wanted *wanted = &wanted_items[i];
        uint64_t value = *item_of(layout, wanted);
        if (!wanted->is_optional && !jl_jvm_has(value))
            return JL_FAIL(error, "this build of JDK %u does not describe %s%s%s", version,
                           wanted->type, wanted->field ? "::" : "",
                           wanted->field ? wanted->field : "");
        if (!wanted->field && jl_jvm_has(value) && (value == 0 || value > JL_JVM_MAX_TYPE_SIZE))
            return JL_FAIL(error, "this build of JDK %u gives an impossible size for %s", version,
                           wanted->type);
    }
    return true;
}

struct jl_jvm_flag jl_jvm_read_flag(const struct jl_runtime_host *host,
                                    const struct jl_jvm_layout *layout, const char *name)
{
    enum {
        ORIGIN_MASK = 0xf /* 0 is the default */
    };
    if (!jl_jvm_has(layout->flag_size) || !jl_jvm_has(layout->flag_name) ||
        !jl_jvm_has(layout->flag_value) || !jl_jvm_has(layout->flag_origin))
        return (struct jl_jvm_flag){0};
    struct jl_peek_cache cache = {.host = host};
    struct jl_runtime_host cached = {
        .context = &cache, .read = jl_peek_cached, .find_symbol = find_symbol_behind_cache};
    uint64_t flag = jl_peek_number(host, layout->flag_list, 8);
    uint64_t count = JL_MIN(jl_peek_number(host, layout->flag_count, 8), MAX_ENTRIES);
    for (; count--; flag += layout->flag_size) {
        char own[MAX_NAME_SIZE];
        jl_peek_text(&cached, jl_peek_number(&cached, flag + layout->flag_name, 8), own,
                     sizeof own);
        if (strcmp(own, name) == 0)
            return (struct jl_jvm_flag){
                jl_peek_number(host, jl_peek_number(&cached, flag + layout->flag_value, 8), 1),
                jl_peek_number(&cached, flag + layout->flag_origin, 4) & ORIGIN_MASK};
    }
    return (struct jl_jvm_flag){0};
}

bool jl_jvm_is_starting(const struct jl_runtime_host *host, const struct jl_jvm_layout *layout)
{
    uint64_t address;
    return host->read(host->context, layout->call_stub_return, &address, 8) && !address;
}

bool jl_jvm_read_layout(const struct jl_runtime_host *host, struct jl_jvm_layout *layout,
                        struct jl_error *error)
{
    memset(layout, 0xff, sizeof *layout);
    uint64_t table = host->find_symbol(host->context, "gHotSpotVMStructs");
    if (!table)
        return JL_FAIL(error, "its libjvm.so does not have HotSpot's tables");
    if (!jl_peek_number(host, table, 8))
        return JL_FAIL(error, "its memory cannot be read (it has ended, ptrace is not allowed, or "
                              "this is not a live recording)");
    read_tables(host, layout);

    /* Up to JDK 8 the version is HotSpot's own. The JDKs of those numbers link no threads. */
    uint32_t version = (uint32_t)jl_peek_number(host, layout->major_version, 4);
    if (jl_jvm_has(layout->next_thread) && version >= OLDEST_HOTSPOT)
        version -= HOTSPOT_OF_JDK_8 - 8;
    layout->version = version;
    /* Frame slots and encodings are not in the tables, so a new version cannot be assumed. */
    if (version != 8 && (version < JL_OLDEST_JDK || version > JL_NEWEST_JDK))
        return JL_FAIL(error, "it is JDK %u, and only 8 and %d to %d are known", version,
                       JL_OLDEST_JDK, JL_NEWEST_JDK);
    return is_usable(layout, version, error);
}
