/* Where one JVM keeps things, from the tables that libjvm.so exports for its debuggers. */
#ifndef JL_RUNTIMES_HOTSPOT_LAYOUT_H
#define JL_RUNTIMES_HOTSPOT_LAYOUT_H

#include "runtimes/ops.h"
#include "support/message.h"

enum {
    JL_OLDEST_JDK = 11, /* and 8 */
    JL_NEWEST_JDK = 27,
    JL_JVM_MAX_TYPE_SIZE = 1024 /* of the types whose sizes are in the layout */
};

#define JL_JVM_ABSENT UINT64_MAX

/* Offsets of fields, addresses of static ones, and sizes of types; or JL_JVM_ABSENT. */
struct jl_jvm_layout {
    uint32_t version; /* of the JDK */

    uint64_t major_version, interpreter_code, call_stub_return;
    uint64_t heaps; /* an array of them; in JDK 8, the only one */
    uint64_t counters_start, counters_top;
    uint64_t flag_list, flag_count, flag_size, flag_name, flag_value, flag_origin;

    uint64_t array_length, array_data;
    uint64_t heap_memory, heap_segment_map, heap_segment_shift, space_low, space_high;
    uint64_t block_size, block_used;

    uint64_t blob_name, blob_size, frame_size, frame_complete, data_offset;
    uint64_t code_begin, code_end, code_offset; /* addresses up to JDK 22, then an offset */
    uint64_t mutable_data, mutable_data_size, relocation_size;

    uint64_t nmethod_size, method, compile_id, level, entry_bci, original_pc;
    uint64_t verified_entry, verified_entry_offset, stub_offset;
    uint64_t deopt_handler, deopt_handler_offset, handle_deopt_handler, handle_deopt_handler_offset;
    uint64_t metadata_offset, records_offset, dependencies_offset, scopes_begin, scopes_offset;
    uint64_t immutable_data, immutable_data_size;
    uint64_t record_size, record_pc, record_scope; /* a PcDesc */

    uint64_t const_method, const_method_size, method_words, method_flags, pool, bytecode_size;
    uint64_t name_index, signature_index, max_stack;
    uint64_t pool_size, pool_holder, pool_source_index, class_name, class_source_index;
    uint64_t symbol_length, symbol_body;

    uint64_t queue_buffer, queue_end, codelet_size, codelet_description;

    /* The rest is only for threads' names. */
    uint64_t first_thread, next_thread;              /* a linked list, in early JDKs */
    uint64_t thread_list, list_length, list_threads; /* or an array */
    uint64_t thread_object, stack_base, stack_size;
    uint64_t thread_class, string_class, class_pool, class_fields, field_count, field_stream;
    uint64_t narrow_base, narrow_shift, java_heap, is_collecting, collection_count;
};

/* Fails, with the reason, unless the process is a JVM whose frames can be read. */
bool jl_jvm_read_layout(const struct jl_runtime_host *host, struct jl_jvm_layout *layout,
                        struct jl_error *error);

struct jl_jvm_flag {
    bool is_on;
    bool was_given; /* a tool that sets a flag in a running JVM writes only its value */
};

/* A boolean flag. One that this JVM lacks is off. */
struct jl_jvm_flag jl_jvm_read_flag(const struct jl_runtime_host *host,
                                    const struct jl_jvm_layout *layout, const char *name);

/* Whether a layout, even one that was refused, shows a JVM that cannot yet call Java. */
bool jl_jvm_is_starting(const struct jl_runtime_host *host, const struct jl_jvm_layout *layout);

static inline bool jl_jvm_has(uint64_t item)
{
    return item != JL_JVM_ABSENT;
}

#endif
