/* Where one runtime keeps things, from the data descriptor that libcoreclr.so exports for
 * debuggers. */
#ifndef JL_RUNTIMES_DOTNET_DESCRIPTOR_H
#define JL_RUNTIMES_DOTNET_DESCRIPTOR_H

#include "runtimes/peek.h"

/* Offsets of fields, and sizes of types. */
struct jl_clr_layout {
    uint32_t fragment_begin, fragment_end, fragment_section, fragment_next;
    uint32_t section_begin, section_end, section_flags, section_heap, section_module;
    uint32_t heap_map_base, heap_map;
    uint32_t header_method, header_function_count, header_functions;
    uint32_t precompiled_header, precompiled_composite, precompiled_function_count;
    uint32_t precompiled_functions, precompiled_cold_count, precompiled_methods;
    uint32_t hash_buckets, bucket_size, bucket_keys, bucket_values;

    uint32_t method_chunk_index, method_flags, method_token, method_code_data, dynamic_name;
    uint32_t chunk_size, chunk_type, chunk_token;
    uint32_t code_data_versions, first_version, version_next, version_code;
    uint32_t type_flags, type_token, type_module, type_dictionaries;
    uint32_t dictionary_count, argument_count;

    uint32_t module_flags, module_path, module_assembly, module_precompiled, module_dynamic;
    uint32_t dynamic_size, dynamic_data;
    uint32_t assembly_image, image_layout, layout_base, layout_size, layout_flags;

    uint64_t code_map; /* the address of the table that leads from any pc to its section */
};

/* A running runtime. */
struct jl_clr {
    const struct jl_runtime_host *host;
    struct jl_peek_cache *cache;
    struct jl_clr_layout layout;
};

enum jl_clr_reading {
    JL_CLR_UNREADABLE, /* so far */
    JL_CLR_UNKNOWN,    /* it has no descriptor, or that of a release other than 10 */
    JL_CLR_READ
};

enum jl_clr_reading jl_clr_read_layout(const struct jl_runtime_host *host,
                                       struct jl_clr_layout *layout);

/* A field of one of the runtime's objects. It is 0 if the object is, or cannot be read. */
static inline uint64_t jl_clr_number(const struct jl_clr *clr, uint64_t object, uint32_t field,
                                     size_t size)
{
    uint64_t value = 0;
    return object && jl_peek_cached(clr->cache, object + field, &value, size) ? value : 0;
}

static inline uint64_t jl_clr_word(const struct jl_clr *clr, uint64_t object, uint32_t field)
{
    return jl_clr_number(clr, object, field, sizeof(uint64_t));
}

#endif
