#include <stdio.h>

#include "profile/firefox_addresses.h"

/* 0 for generated code. */
static uint32_t firefox_library_key(const struct jl_profile *profile, uint32_t module)
{
    return profile->modules.items[module].kind == JL_MODULE_GENERATED ? 0 : module;
}

uint32_t *jl_firefox_addresses(const struct jl_profile *profile)
{
    uint32_t *addresses = calloc(profile->codes.count, sizeof *addresses);
    uint64_t *ends = calloc(profile->modules.count, sizeof *ends);
    for (size_t i = 0; addresses && ends && i < profile->codes.count; i++) {
        const struct jl_code *code = &profile->codes.items[i];
        uint64_t address = code->address, size = JL_MAX(code->size, 1);
        if (profile->modules.items[code->module].kind != JL_MODULE_FILE || address > INT32_MAX) {
            uint32_t library = firefox_library_key(profile, code->module);
            address = ends[library];
            ends[library] += size;
        }
        bool has_address = code->module && (code->address || code->size);
        addresses[i] =
            has_address && address + size <= INT32_MAX ? (uint32_t)address : JL_FIREFOX_NO_ADDRESS;
    }
    if (!ends) {
        free(addresses);
        return NULL;
    }
    free(ends);
    return addresses;
}

const char *jl_firefox_debug_id(const struct jl_profile *profile, uint32_t module,
                                char id[JL_FIREFOX_DEBUG_ID_BYTES])
{
    /* The build id is read as a little-endian GUID. */
    static const unsigned char source_byte[] = {3, 2, 1,  0,  5,  4,  7,  6,
                                                8, 9, 10, 11, 12, 13, 14, 15};
    module = firefox_library_key(profile, module);
    const char *hex = jl_profile_text(profile, profile->modules.items[module].build_id);
    size_t length = strspn(hex, "0123456789abcdef");
    snprintf(id, JL_FIREFOX_DEBUG_ID_BYTES, "%032X0", (unsigned)module);
    for (size_t i = 0; length && i < 2 * sizeof source_byte; i++) {
        size_t from = 2 * source_byte[i / 2] + i % 2;
        id[i] = (char)(from >= length ? '0' : hex[from] >= 'a' ? hex[from] - 'a' + 'A' : hex[from]);
    }
    return id;
}

uint32_t jl_firefox_find_code(const struct jl_profile *profile, const char *debug_id,
                              uint64_t address, uint32_t *offset)
{
    uint32_t *addresses = jl_firefox_addresses(profile);
    uint32_t found = 0;
    for (uint32_t i = 1; addresses && !found && i < profile->codes.count; i++) {
        const struct jl_code *code = &profile->codes.items[i];
        char id[JL_FIREFOX_DEBUG_ID_BYTES];
        if (addresses[i] != JL_FIREFOX_NO_ADDRESS &&
            address - addresses[i] < JL_MAX(code->size, 1) &&
            strcmp(jl_firefox_debug_id(profile, code->module, id), debug_id) == 0) {
            found = i;
            *offset = (uint32_t)(address - addresses[i]);
        }
    }
    free(addresses);
    return found;
}
