#include "runtimes/dotnet/sections.h"

/* All but the limits are of the contract ExecutionManager 2. */
enum {
    WORD = 8,
    MAX_SECTIONS = 4096,
    MAX_FRAGMENTS = 256,
    MAX_HANDLERS = 1024,
    MAX_PROBES = 64,
    MAP_LEVELS = 5,
    BITS_PER_LEVEL = 8,
    CHUNK_BITS = 17,
    SECTION_IS_COLLECTIBLE = 1,
    SECTION_IS_HEAP = 2,
    SECTION_IS_STUBS = 4,
    LAST_STUB_KIND = 15,
    BUCKET_BYTES = 32, /* of code, for each nibble of a heap's map */
    BUCKET_SLOTS = 4,
    HEADER_DEBUG_DATA = 0, /* the descriptor lacks this field */
};

/* Addresses are from the section's start. */
struct runtime_function {
    uint32_t start, end, unwind_data;
};

struct code_section {
    struct jl_range range;
    uint64_t flags;
    uint64_t map, map_base;    /* of a heap */
    uint64_t image;            /* the ReadyToRunInfo of precompiled code */
    struct jl_piece functions; /* its runtime_functions, sorted */
};

struct jl_clr_sections {
    const struct jl_clr *clr;
    JL_ARRAY(struct code_section) permanent;
};

struct jl_clr_sections *jl_clr_sections_create(const struct jl_clr *clr)
{
    return jl_must_copy(&(struct jl_clr_sections){clr}, sizeof(struct jl_clr_sections));
}

void jl_clr_sections_destroy(struct jl_clr_sections *sections)
{
    for (size_t i = 0; i < sections->permanent.count; i++)
        jl_copy_free(&sections->permanent.items[i].functions);
    JL_ARRAY_FREE(&sections->permanent);
    free(sections);
}

/* The lowest bit of each link says whether what it leads to can be unloaded. */
static uint64_t find_section(const struct jl_clr *clr, uint64_t address)
{
    const struct jl_clr_layout *layout = &clr->layout;
    uint64_t link = layout->code_map;
    for (int level = MAP_LEVELS; level--;) {
        uint8_t index = (uint8_t)(address >> (CHUNK_BITS + BITS_PER_LEVEL * level));
        link = jl_clr_word(clr, link, WORD * index) & ~UINT64_C(1);
    }
    for (unsigned i = 0; link && i < MAX_FRAGMENTS; i++) {
        if (address >= jl_clr_word(clr, link, layout->fragment_begin) &&
            address < jl_clr_word(clr, link, layout->fragment_end))
            return jl_clr_word(clr, link, layout->fragment_section);
        link = jl_clr_word(clr, link, layout->fragment_next) & ~UINT64_C(1);
    }
    return 0;
}

static struct code_section read_section(const struct jl_clr *clr, uint64_t address)
{
    const struct jl_clr_layout *layout = &clr->layout;
    uint64_t heap = jl_clr_word(clr, address, layout->section_heap);
    uint64_t image = jl_clr_word(clr, jl_clr_word(clr, address, layout->section_module),
                                 layout->module_precompiled);
    struct code_section section = {.range = {jl_clr_word(clr, address, layout->section_begin),
                                             jl_clr_word(clr, address, layout->section_end)},
                                   .flags = jl_clr_number(clr, address, layout->section_flags, 4),
                                   .map = jl_clr_word(clr, heap, layout->heap_map),
                                   .map_base = jl_clr_word(clr, heap, layout->heap_map_base),
                                   .image = jl_clr_word(clr, image, layout->precompiled_composite)};
    uint64_t first = jl_clr_word(clr, image, layout->precompiled_functions);
    uint64_t count = jl_clr_number(clr, image, layout->precompiled_function_count, 4);
    /* A cold part would be taken for a handler of the method before it. */
    if (!jl_clr_number(clr, image, layout->precompiled_cold_count, 4))
        section.functions =
            jl_peek_copy(clr->host, first, first + count * sizeof(struct runtime_function));
    return section;
}

static struct runtime_function function_numbered(const struct jl_piece *functions, size_t number)
{
    struct runtime_function function = {0};
    (void)jl_memory_read(&(struct jl_memory){functions, 1},
                         functions->address + number * sizeof function, &function, sizeof function);
    return function;
}

/* Returns its number plus 1, or 0. */
static size_t find_among(const struct jl_piece *functions, uint64_t base, uint64_t address,
                         struct jl_clr_function *function)
{
    size_t low = 0, high = functions->size / sizeof(struct runtime_function);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (base + function_numbered(functions, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return 0;
    struct runtime_function found = function_numbered(functions, low - 1);
    function->code = (struct jl_range){base + found.start, base + found.end};
    function->unwind_data = base + found.unwind_data;
    return jl_range_holds(function->code, address) ? low : 0;
}

/*
 * A unit of the map has a nibble for each of eight buckets, the first on top: 0, or 1 + a quarter
 * of the offset at which code starts there. A unit that lies wholly inside a method holds its
 * start.
 */
static uint64_t find_code_start(const struct jl_clr *clr, const struct code_section *section,
                                uint64_t address)
{
    enum {
        UNIT_BYTES = 8 * BUCKET_BYTES,
        FIRST_POINTER_NIBBLE = 9
    };
    uint64_t offset = address - section->map_base, last = offset / UNIT_BYTES;
    for (uint64_t index = last + 1; index-- && last - index < 2;) {
        uint64_t unit = jl_peek_number(clr->host, section->map + 4 * index, 4);
        if (unit % 16 >= FIRST_POINTER_NIBBLE)
            return section->map_base + unit - unit % 16 + 4 * (unit % 16 - FIRST_POINTER_NIBBLE);
        for (uint64_t bucket = 8; bucket--; unit /= 16) {
            uint64_t start = index * UNIT_BYTES + bucket * BUCKET_BYTES + 4 * (unit % 16 - 1);
            if (unit % 16 && start <= offset)
                return section->map_base + start;
        }
    }
    return 0;
}

static enum jl_clr_finding find_in_heap(const struct jl_clr *clr,
                                        const struct code_section *section, uint64_t address,
                                        struct jl_clr_function *function)
{
    const struct jl_clr_layout *layout = &clr->layout;
    uint64_t start = find_code_start(clr, section, address), header;
    if (!start || !jl_peek_cached(clr->cache, start - WORD, &header, WORD))
        return JL_CLR_NOTHING;
    if (header <= LAST_STUB_KIND)
        return JL_CLR_STUB;
    uint64_t first = header + layout->header_functions;
    uint64_t count =
        JL_MIN(jl_clr_number(clr, header, layout->header_function_count, 4), MAX_HANDLERS);
    struct jl_piece functions =
        jl_peek_copy(clr->host, first, first + count * sizeof(struct runtime_function));
    size_t number = find_among(&functions, section->range.start, address, function);
    jl_copy_free(&functions);
    function->method_start = start;
    function->method = jl_clr_word(clr, header, layout->header_method);
    function->debug_data = jl_clr_word(clr, header, HEADER_DEBUG_DATA);
    return number ? JL_CLR_FUNCTION : JL_CLR_NOTHING;
}

/* An open table with double hashing. Its first bucket holds only its size. */
static uint64_t method_with_entry(const struct jl_clr *clr, uint64_t image, uint64_t entry)
{
    const struct jl_clr_layout *layout = &clr->layout;
    uint64_t buckets = jl_clr_word(clr, image, layout->precompiled_methods + layout->hash_buckets);
    uint32_t size = (uint32_t)jl_clr_word(clr, buckets, 0), hash = (uint32_t)(entry >> 2);
    for (unsigned i = 0; size > 1 && i < MAX_PROBES; i++) {
        uint64_t bucket = buckets + (uint64_t)layout->bucket_size * (1 + hash % size);
        uint64_t keys[BUCKET_SLOTS], values[BUCKET_SLOTS];
        if (!jl_peek_cached(clr->cache, bucket + layout->bucket_keys, keys, sizeof keys) ||
            !jl_peek_cached(clr->cache, bucket + layout->bucket_values, values, sizeof values))
            break;
        for (size_t slot = 0; slot < BUCKET_SLOTS; slot++) {
            if (keys[slot] == entry)
                return values[slot] << 1;
        }
        if (!(values[0] >> 63)) /* no key has collided here */
            break;
        hash += 1 + ((uint32_t)(entry >> 5) + 1) % (size - 1);
    }
    return 0;
}

/* Handlers follow their method's main body, and only that is listed with its method. */
static enum jl_clr_finding find_in_image(const struct jl_clr *clr,
                                         const struct code_section *section, uint64_t address,
                                         struct jl_clr_function *function)
{
    uint64_t base = section->range.start;
    size_t number = find_among(&section->functions, base, address, function);
    if (!number)
        return section->functions.size ? JL_CLR_STUB : JL_CLR_NOTHING;
    function->is_precompiled = true;
    function->image_base = base;
    function->debug_data = jl_clr_word(clr, section->image, clr->layout.precompiled_header);
    for (unsigned i = 0; number-- && i < MAX_HANDLERS; i++) {
        function->number_in_image = (uint32_t)number;
        function->method_start = base + function_numbered(&section->functions, number).start;
        function->method = method_with_entry(clr, section->image, function->method_start);
        if (function->method)
            return JL_CLR_FUNCTION;
        /* The process has ended. */
        if (!jl_clr_word(clr, section->image, clr->layout.precompiled_header))
            break;
    }
    return JL_CLR_NOTHING;
}

static enum jl_clr_finding find_in(const struct jl_clr *clr, const struct code_section *section,
                                   uint64_t address, struct jl_clr_function *function)
{
    *function = (struct jl_clr_function){.is_collectible = section->flags & SECTION_IS_COLLECTIBLE};
    if (section->flags & SECTION_IS_STUBS)
        return JL_CLR_STUB;
    return section->flags & SECTION_IS_HEAP ? find_in_heap(clr, section, address, function)
                                            : find_in_image(clr, section, address, function);
}

enum jl_clr_finding jl_clr_find_function(struct jl_clr_sections *sections, uint64_t address,
                                         struct jl_clr_function *function)
{
    const struct jl_clr *clr = sections->clr;
    for (size_t i = 0; i < sections->permanent.count; i++) {
        if (jl_range_holds(sections->permanent.items[i].range, address))
            return find_in(clr, &sections->permanent.items[i], address, function);
    }
    struct code_section section = read_section(clr, find_section(clr, address));
    enum jl_clr_finding finding = jl_range_holds(section.range, address)
                                      ? find_in(clr, &section, address, function)
                                      : JL_CLR_NOTHING;
    /* The runtime also frees a heap of dynamic methods once it is empty. */
    if (finding != JL_CLR_NOTHING && section.functions.size &&
        !(section.flags & SECTION_IS_COLLECTIBLE) && sections->permanent.count < MAX_SECTIONS)
        JL_PUSH(&sections->permanent, section);
    else
        jl_copy_free(&section.functions);
    return finding;
}
