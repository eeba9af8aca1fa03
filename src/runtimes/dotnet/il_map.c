/* The descriptor of .NET 10 says nothing of this data, so its formats are those of that release. */
#include "runtimes/dotnet/il_map.h"

enum {
    MAX_HEADER_SIZE = 24,
    MAX_MAP_SIZE = 1 << 20,
    MAX_SECTIONS = 64,
    /* The JIT's data begins with flags for what comes before the map. */
    HAS_PATCHPOINTS = 1,
    HAS_RICH_DATA = 2,
    PATCHPOINTS_SIZE = 32,
    PATCHPOINTS_LOCAL_COUNT = 8,
    /* Of a precompiled image. */
    FORMAT_VERSION = 16,
    DEBUG_SECTION = 105,
};

/* The lower half of a byte comes first. A nibble has three bits, and a top one if more follow. */
static uint32_t take_nibbles(const struct jl_piece *bytes, uint64_t *position)
{
    uint32_t number = 0;
    for (uint64_t nibble = 8; nibble & 8; ++*position) {
        nibble = jl_copy_field(bytes, *position / 2, 1) >> *position % 2 * 4;
        number = number << 3 | (nibble & 7);
    }
    return number;
}

static uint32_t take_bits(const struct jl_piece *bytes, uint64_t *position, unsigned count)
{
    uint64_t bits = jl_copy_field(bytes, *position / 8, (*position % 8 + count + 7) / 8);
    bits = bits >> *position % 8 & ((UINT64_C(1) << count) - 1);
    *position += count;
    return (uint32_t)bits;
}

/* Each entry has two bits of flags, a step in the machine code, and an IL offset. */
static void decode(const struct jl_piece *map, jl_il_bounds *bounds)
{
    uint64_t position = 0;
    uint32_t count = take_nibbles(map, &position), code_offset = 0;
    uint32_t step_bits = take_nibbles(map, &position) + 1,
             il_bits = take_nibbles(map, &position) + 1;
    position = (position + 1) / 2 * 8;
    if (step_bits > 32 || il_bits > 32 ||
        position + (uint64_t)count * (2 + step_bits + il_bits) > 8 * map->size)
        return;
    while (count--) {
        position += 2;
        code_offset += take_bits(map, &position, step_bits);
        uint32_t il_offset = take_bits(map, &position, il_bits) + (uint32_t)JL_IL_EPILOGUE;
        JL_PUSH(bounds, (struct jl_il_bound){code_offset, (int32_t)il_offset});
    }
}

static uint64_t find_jit_data(const struct jl_clr *clr, uint64_t address)
{
    uint64_t flags = jl_clr_number(clr, address++, 0, 1);
    if (flags & HAS_PATCHPOINTS)
        address += PATCHPOINTS_SIZE + 4 * jl_clr_number(clr, address, PATCHPOINTS_LOCAL_COUNT, 4);
    if (flags & HAS_RICH_DATA)
        address += 4 + jl_clr_number(clr, address, 0, 4);
    return address;
}

/* The number of ones at the bottom is that of the further bytes. */
static uint32_t take_varint(const struct jl_clr *clr, uint64_t *address)
{
    uint64_t bytes = jl_clr_word(clr, *address, 0);
    unsigned size = 1 + (unsigned)__builtin_ctzll(~bytes | 0x10);
    *address += size;
    bytes &= (UINT64_C(1) << 8 * size) - 1;
    return (uint32_t)(bytes >> (size == 5 ? 8 : size));
}

/* A sparse array: for each sixteen items, the offset of a binary tree. */
static uint64_t find_item(const struct jl_clr *clr, uint64_t array, uint32_t index)
{
    enum {
        HAS_LEFT = 1,
        HAS_RIGHT = 2
    };
    uint32_t header = take_varint(clr, &array);
    size_t offset_size = (size_t)1 << JL_MIN(header % 4, 2u);
    if (index >= header / 4)
        return 0;
    uint64_t node = array + jl_clr_number(clr, array + index / 16 * offset_size, 0, offset_size);
    for (uint32_t bit = 8; bit; bit /= 2) {
        uint64_t after = node;
        uint32_t value = take_varint(clr, &after);
        if (!(value & (index & bit ? HAS_RIGHT : HAS_LEFT)))
            return value == index % 16 * 4 ? after : 0;
        node = index & bit ? node + value / 4 : after;
    }
    return node;
}

static uint64_t find_precompiled_data(const struct jl_clr *clr,
                                      const struct jl_clr_function *function)
{
    struct {
        uint32_t magic;
        uint16_t major, minor;
        uint32_t flags, section_count;
        struct {
            uint32_t type, rva, size;
        } sections[MAX_SECTIONS];
    } header;
    if (!jl_peek_cached(clr->cache, function->debug_data, &header, sizeof header) ||
        header.major != FORMAT_VERSION)
        return 0;
    for (uint32_t i = 0; i < JL_MIN(header.section_count, (uint32_t)MAX_SECTIONS); i++) {
        if (header.sections[i].type != DEBUG_SECTION)
            continue;
        uint64_t item = find_item(clr, function->image_base + header.sections[i].rva,
                                  function->number_in_image);
        uint64_t after = item;
        uint32_t distance = item ? take_varint(clr, &after) : 0; /* back to the same data */
        return distance ? item - distance : after;
    }
    return 0;
}

void jl_clr_read_il_map(const struct jl_clr *clr, const struct jl_clr_function *function,
                        jl_il_bounds *bounds)
{
    unsigned char bytes[MAX_HEADER_SIZE];
    if (!function->debug_data)
        return;
    struct jl_piece header = {function->is_precompiled ? find_precompiled_data(clr, function)
                                                       : find_jit_data(clr, function->debug_data),
                              sizeof bytes, bytes};
    if (!jl_peek_cached(clr->cache, header.address, bytes, sizeof bytes))
        return;
    uint64_t position = 0, size = take_nibbles(&header, &position), skipped = 0;
    /* Where a profiler has rewritten the IL, a second map is for the original. */
    if (size == UINT32_MAX) {
        skipped = take_nibbles(&header, &position);
        size = take_nibbles(&header, &position);
    }
    (void)take_nibbles(&header, &position); /* the size of the variables' locations */
    uint64_t start = header.address + (position + 1) / 2 + skipped;
    struct jl_piece map = jl_peek_copy(clr->host, start, start + (size <= MAX_MAP_SIZE ? size : 0));
    decode(&map, bounds);
    jl_copy_free(&map);
}
