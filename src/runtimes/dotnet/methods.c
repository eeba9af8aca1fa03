#include "runtimes/dotnet/methods.h"

#include "base/text.h"

enum {
    WORD = 8,
    MAX_TYPE_DEPTH = 8,
    MAX_VERSIONS = 256,
    /* Of the contract RuntimeTypeSystem 1. */
    TOKEN_REMAINDER_BITS = 12,
    TOKEN_PART_MASK = 0xfff,
    METHOD_IS_TIERED = 0x8000,
    METHOD_KIND_MASK = 7,
    METHOD_IS_DYNAMIC = 7,
    HANDLE_IS_NO_TABLE = 2,
    TYPE_ROW_SHIFT = 8,
    TYPE_IS_GENERIC = 0x30,
    TYPE_ARRAY_MASK = 0xc0000,
    TYPE_IS_ARRAY = 0x80000,
    TYPE_IS_VECTOR = 0x20000,
    /* The descriptor lacks a version's tier. It follows the link and a 32-bit id. */
    TIER_AFTER_LINK = 12,
};

#define TYPE_HAS_ELEMENTS UINT32_C(0x80000000) /* the low flags are then their size */

static bool append_type(const struct jl_clr *clr, struct jl_clr_modules *modules, uint64_t type,
                        struct jl_clr_name *name, unsigned depth);

/* A type has a dictionary for each generic ancestor. Its own is last, and begins with these. */
static bool append_arguments(const struct jl_clr *clr, struct jl_clr_modules *modules,
                             uint64_t dictionaries, struct jl_clr_name *name, unsigned depth)
{
    uint64_t counts = dictionaries - WORD;
    uint64_t count = jl_clr_number(clr, counts, clr->layout.argument_count, 2);
    uint64_t last = jl_clr_number(clr, counts, clr->layout.dictionary_count, 2) - 1;
    uint64_t arguments = jl_peek_word(clr->host, dictionaries + WORD * last);
    for (uint32_t i = 0; i < count && !jl_clr_is_full(name); i++) {
        jl_clr_append(name, i ? "," : "[");
        if (!append_type(clr, modules, jl_clr_word(clr, arguments, WORD * i), name, depth + 1))
            return false;
    }
    jl_clr_append(name, "]");
    return true;
}

static bool append_type(const struct jl_clr *clr, struct jl_clr_modules *modules, uint64_t type,
                        struct jl_clr_name *name, unsigned depth)
{
    const struct jl_clr_layout *layout = &clr->layout;
    if (depth > MAX_TYPE_DEPTH || (type & HANDLE_IS_NO_TABLE)) {
        jl_clr_append(name, "...");
        return true;
    }
    uint64_t flags = jl_clr_number(clr, type, layout->type_flags, 4);
    if ((flags & TYPE_ARRAY_MASK) == TYPE_IS_ARRAY) {
        uint64_t element = jl_clr_word(clr, type, layout->type_dictionaries);
        bool is_named = append_type(clr, modules, element, name, depth + 1);
        jl_clr_append(name, flags & TYPE_IS_VECTOR ? "[]" : "[,]");
        return is_named;
    }
    uint64_t row = jl_clr_number(clr, type, layout->type_token, 4) >> TYPE_ROW_SHIFT;
    const struct jl_clr_module *module =
        jl_clr_module_at(modules, jl_clr_word(clr, type, layout->type_module));
    return jl_clr_append_type(name, &module->metadata, (uint32_t)row) &&
           ((flags & TYPE_HAS_ELEMENTS) || !(flags & TYPE_IS_GENERIC) ||
            append_arguments(clr, modules, jl_clr_word(clr, type, layout->type_dictionaries), name,
                             depth));
}

static bool is_stub(const char *name)
{
    return jl_starts_with(name, "IL_STUB_");
}

static bool read_dynamic(const struct jl_clr *clr, uint64_t address, struct jl_clr_method *method)
{
    char own[256];
    jl_peek_text(clr->host, jl_clr_word(clr, address, clr->layout.dynamic_name), own, sizeof own);
    jl_clr_append(&method->name, is_stub(own) ? "ILStubClass::" : "dynamicClass::");
    jl_clr_append(&method->name, own);
    return own[0];
}

/* Methods lie in chunks, which hold their type and the upper bits of their rows. */
bool jl_clr_read_method(const struct jl_clr *clr, struct jl_clr_modules *modules, uint64_t address,
                        struct jl_clr_method *method)
{
    const struct jl_clr_layout *layout = &clr->layout;
    *method = (struct jl_clr_method){0};
    if ((jl_clr_number(clr, address, layout->method_flags, 2) & METHOD_KIND_MASK) ==
        METHOD_IS_DYNAMIC)
        return read_dynamic(clr, address, method);
    uint64_t chunk = address - layout->chunk_size -
                     WORD * jl_clr_number(clr, address, layout->method_chunk_index, 1);
    uint64_t type = jl_clr_word(clr, chunk, layout->chunk_type);
    uint32_t low = (uint32_t)jl_clr_number(clr, address, layout->method_token, 2);
    uint32_t high = (uint32_t)jl_clr_number(clr, chunk, layout->chunk_token, 2);
    method->row = (high & TOKEN_PART_MASK) << TOKEN_REMAINDER_BITS | (low & TOKEN_PART_MASK);
    method->is_tiered = low & METHOD_IS_TIERED;
    if (!type || !append_type(clr, modules, type, &method->name, 0))
        return false;
    jl_clr_append(&method->name, "::");
    method->module = jl_clr_module_at(modules, jl_clr_word(clr, type, layout->type_module));
    return jl_clr_append_method(&method->name, &method->module->metadata, method->row);
}

struct jl_clr_tier jl_clr_read_tier(const struct jl_clr *clr, uint64_t address,
                                    const struct jl_clr_method *method, uint64_t code)
{
    enum {
        IMPLEMENTATION_COLUMN = 1,
        NO_OPTIMIZATION = 0x40,
        TIER_0 = 0,
        UNTIERED = 3
    };
    static const struct jl_clr_tier tiers[] = {
        {"Tier0", JL_TIER_BASELINE},
        {"Tier1", JL_TIER_OPTIMISED},
        {"Tier1, OSR", JL_TIER_OPTIMISED},
        {"optimized", JL_TIER_OPTIMISED},
        {"Tier0, instrumented", JL_TIER_BASELINE},
        {"Tier1, instrumented", JL_TIER_OPTIMISED},
    };
    const struct jl_clr_layout *layout = &clr->layout;
    if (!method->row)
        return jl_starts_with(method->name.text, "ILStubClass::")
                   ? (struct jl_clr_tier){"IL stub", JL_TIER_STUB}
                   : tiers[UNTIERED];
    uint32_t flags = jl_clr_cell(&method->module->metadata, JL_CLR_METHOD_DEF, method->row,
                                 IMPLEMENTATION_COLUMN);
    if (!method->is_tiered)
        return method->module->is_optimised && !(flags & NO_OPTIMIZATION)
                   ? tiers[UNTIERED]
                   : (struct jl_clr_tier){"unoptimized", JL_TIER_BASELINE};
    /* A method's first code has no record. */
    uint64_t data = jl_clr_word(clr, address, layout->method_code_data);
    uint64_t version =
        jl_clr_word(clr, jl_clr_word(clr, data, layout->code_data_versions), layout->first_version);
    for (unsigned i = 0; version && i < MAX_VERSIONS; i++) {
        if (jl_clr_word(clr, version, layout->version_code) == code) {
            uint64_t number =
                jl_clr_number(clr, version, layout->version_next + TIER_AFTER_LINK, 4);
            return number < JL_COUNT_OF(tiers) ? tiers[number]
                                               : (struct jl_clr_tier){"unknown", JL_TIER_GENERATED};
        }
        version = jl_clr_word(clr, version, layout->version_next);
    }
    return tiers[TIER_0];
}
