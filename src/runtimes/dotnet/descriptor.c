#include "runtimes/dotnet/descriptor.h"

#include <stdio.h>

enum {
    MAX_TEXT_SIZE = 1 << 20,
    MAX_OFFSET = 1 << 16
};

/* clang-format off */
#define FIELD(type, name, item) {type, name, offsetof(struct jl_clr_layout, item)}
/* clang-format on */

/* The field "!" is the size of its type. */
static const struct {
    const char *type, *name;
    size_t item;
} fields[] = {
    FIELD("RangeSectionFragment", "RangeBegin", fragment_begin),
    FIELD("RangeSectionFragment", "RangeEndOpen", fragment_end),
    FIELD("RangeSectionFragment", "RangeSection", fragment_section),
    FIELD("RangeSectionFragment", "Next", fragment_next),
    FIELD("RangeSection", "RangeBegin", section_begin),
    FIELD("RangeSection", "RangeEndOpen", section_end),
    FIELD("RangeSection", "Flags", section_flags),
    FIELD("RangeSection", "HeapList", section_heap),
    FIELD("RangeSection", "R2RModule", section_module),
    FIELD("CodeHeapListNode", "MapBase", heap_map_base),
    FIELD("CodeHeapListNode", "HeaderMap", heap_map),
    FIELD("RealCodeHeader", "MethodDesc", header_method),
    FIELD("RealCodeHeader", "NumUnwindInfos", header_function_count),
    FIELD("RealCodeHeader", "UnwindInfos", header_functions),
    FIELD("ReadyToRunInfo", "ReadyToRunHeader", precompiled_header),
    FIELD("ReadyToRunInfo", "CompositeInfo", precompiled_composite),
    FIELD("ReadyToRunInfo", "NumRuntimeFunctions", precompiled_function_count),
    FIELD("ReadyToRunInfo", "RuntimeFunctions", precompiled_functions),
    FIELD("ReadyToRunInfo", "NumHotColdMap", precompiled_cold_count),
    FIELD("ReadyToRunInfo", "EntryPointToMethodDescMap", precompiled_methods),
    FIELD("HashMap", "Buckets", hash_buckets),
    FIELD("Bucket", "!", bucket_size),
    FIELD("Bucket", "Keys", bucket_keys),
    FIELD("Bucket", "Values", bucket_values),
    FIELD("MethodDesc", "ChunkIndex", method_chunk_index),
    FIELD("MethodDesc", "Flags", method_flags),
    FIELD("MethodDesc", "Flags3AndTokenRemainder", method_token),
    FIELD("MethodDesc", "CodeData", method_code_data),
    FIELD("DynamicMethodDesc", "MethodName", dynamic_name),
    FIELD("MethodDescChunk", "!", chunk_size),
    FIELD("MethodDescChunk", "MethodTable", chunk_type),
    FIELD("MethodDescChunk", "FlagsAndTokenRange", chunk_token),
    FIELD("MethodDescCodeData", "VersioningState", code_data_versions),
    FIELD("MethodDescVersioningState", "NativeCodeVersionNode", first_version),
    FIELD("NativeCodeVersionNode", "Next", version_next),
    FIELD("NativeCodeVersionNode", "NativeCode", version_code),
    FIELD("MethodTable", "MTFlags", type_flags),
    FIELD("MethodTable", "MTFlags2", type_token),
    FIELD("MethodTable", "Module", type_module),
    FIELD("MethodTable", "PerInstInfo", type_dictionaries),
    FIELD("GenericsDictInfo", "NumDicts", dictionary_count),
    FIELD("GenericsDictInfo", "NumTypeArgs", argument_count),
    FIELD("Module", "Flags", module_flags),
    FIELD("Module", "Path", module_path),
    FIELD("Module", "PEAssembly", module_assembly),
    FIELD("Module", "ReadyToRunInfo", module_precompiled),
    FIELD("Module", "DynamicMetadata", module_dynamic),
    FIELD("DynamicMetadata", "Size", dynamic_size),
    FIELD("DynamicMetadata", "Data", dynamic_data),
    FIELD("PEAssembly", "PEImage", assembly_image),
    FIELD("PEImage", "LoadedImageLayout", image_layout),
    FIELD("PEImageLayout", "Base", layout_base),
    FIELD("PEImageLayout", "Size", layout_size),
    FIELD("PEImageLayout", "Flags", layout_flags),
};

/* The text is JSON with no spaces, in which no object that is searched here holds another. */
static const char *after_key(const char *object, const char *name, const char *value_start)
{
    char key[96];
    snprintf(key, sizeof key, "\"%s\":%s", name, value_start);
    const char *found = object ? strstr(object, key) : NULL;
    return found ? found + strlen(key) : NULL;
}

/* A value is a number, or an array that begins with one. */
static bool find_number(const char *text, const char *object_name, const char *name,
                        uint32_t *number)
{
    const char *object = after_key(text, object_name, "{"), *value = after_key(object, name, "");
    if (!value || value > object + strcspn(object, "}"))
        return false;
    char *end;
    value += strspn(value, "[");
    unsigned long found = strtoul(value, &end, 10);
    *number = (uint32_t)found;
    return end != value && found < MAX_OFFSET;
}

static bool has_contract(const char *text, const char *name, uint32_t version)
{
    uint32_t found;
    return find_number(text, "contracts", name, &found) && found == version;
}

static bool parse(const char *text, struct jl_clr_layout *layout, uint32_t *code_map_index)
{
    for (size_t i = 0; i < JL_COUNT_OF(fields); i++) {
        if (!find_number(text, fields[i].type, fields[i].name,
                         (uint32_t *)(void *)((char *)layout + fields[i].item)))
            return false;
    }
    /* .NET 11 describes its debug information, but also changes it, and what else is assumed. */
    return has_contract(text, "ExecutionManager", 2) &&
           has_contract(text, "RuntimeTypeSystem", 1) && has_contract(text, "Loader", 1) &&
           !after_key(text, "DebugInfo", "") &&
           find_number(text, "globals", "ExecutionManagerCodeRangeMapAddress", code_map_index);
}

enum jl_clr_reading jl_clr_read_layout(const struct jl_runtime_host *host,
                                       struct jl_clr_layout *layout)
{
    struct {
        char magic[8];
        uint32_t flags, text_size;
        uint64_t text;
        uint32_t pointer_count, padding;
        uint64_t pointers;
    } head;
    uint64_t address = host->find_symbol(host->context, "DotNetRuntimeContractDescriptor");
    if (!address)
        return JL_CLR_UNKNOWN;
    if (!host->read(host->context, address, &head, sizeof head) ||
        memcmp(head.magic, "DNCCDAC", sizeof head.magic) != 0 || head.text_size > MAX_TEXT_SIZE)
        return JL_CLR_UNREADABLE;
    char *text = jl_must_alloc(head.text_size + 1, 1);
    uint32_t index = 0;
    enum jl_clr_reading reading = JL_CLR_UNREADABLE;
    if (host->read(host->context, head.text, text, head.text_size))
        reading = parse(text, layout, &index) && index < head.pointer_count ? JL_CLR_READ
                                                                            : JL_CLR_UNKNOWN;
    free(text);
    layout->code_map = jl_peek_word(host, head.pointers + sizeof(uint64_t) * index);
    return reading == JL_CLR_READ && !layout->code_map ? JL_CLR_UNREADABLE : reading;
}
