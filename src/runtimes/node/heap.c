#include "runtimes/node/heap.h"

#include <string.h>

#include "runtimes/code_points.h"

enum {
    BLOCK_SIZE = 4096,
    BLOCK_COUNT = 256,
    MAX_COPY = 16 << 20,

    MAP_TYPE = 12,
    ARRAY_LENGTH = 8,

    FIRST_TYPE_OF_NO_STRING = 128,
    STRING_LENGTH = 12,
    STRING_CONTENT = 16, /* its characters, first half, parent or resource */
    STRING_SECOND = 24,  /* its second half, offset in the parent, or external characters */
    STRING_SHAPE_MASK = 7,
    STRING_IS_ONE_BYTE = 8,
    STRING_IS_UNCACHED = 16,
    MAX_STRING_DEPTH = 64,
    RESOURCE_WORDS = 8,
};

enum string_shape {
    SEQUENTIAL = 0,
    CONCATENATED = 1,
    EXTERNAL = 2,
    SLICED = 3,
    THIN = 5
};

struct jl_v8_block {
    uint64_t address, look_time;
    bool is_readable;
    unsigned char bytes[BLOCK_SIZE];
};

void jl_v8_heap_deinit(struct jl_v8_heap *heap)
{
    free(heap->blocks);
    heap->blocks = NULL;
}

static const struct jl_v8_block *block_at(struct jl_v8_heap *heap, uint64_t address)
{
    const struct jl_runtime_host *host = heap->host;
    if (!heap->blocks)
        heap->blocks = jl_must_alloc(BLOCK_COUNT, sizeof *heap->blocks);
    struct jl_v8_block *block = &heap->blocks[jl_hash_word(address) % BLOCK_COUNT];
    if (block->address != address || block->look_time != host->look_time) {
        block->address = address;
        block->look_time = host->look_time;
        block->is_readable = host->read(host->context, address, block->bytes, BLOCK_SIZE);
    }
    return block->is_readable ? block : NULL;
}

bool jl_v8_read(struct jl_v8_heap *heap, uint64_t address, void *out, size_t size)
{
    if (size > BLOCK_SIZE)
        return heap->host->read(heap->host->context, address, out, size);
    for (size_t done = 0; done < size;) {
        size_t skipped = (address + done) % BLOCK_SIZE;
        size_t part = JL_MIN(size - done, BLOCK_SIZE - skipped);
        const struct jl_v8_block *block = block_at(heap, address + done - skipped);
        if (!block)
            return false;
        memcpy((char *)out + done, block->bytes + skipped, part);
        done += part;
    }
    return true;
}

uint64_t jl_v8_word(struct jl_v8_heap *heap, uint64_t address)
{
    uint64_t word = 0;
    if (address % sizeof word)
        return jl_v8_read(heap, address, &word, sizeof word) ? word : 0;
    const struct jl_v8_block *block = block_at(heap, address - address % BLOCK_SIZE);
    if (block)
        memcpy(&word, block->bytes + address % BLOCK_SIZE, sizeof word);
    return word;
}

uint64_t jl_v8_field(struct jl_v8_heap *heap, uint64_t object, uint64_t offset)
{
    return jl_v8_is_object(object) ? jl_v8_word(heap, object - JL_V8_OBJECT_TAG + offset) : 0;
}

uint32_t jl_v8_field32(struct jl_v8_heap *heap, uint64_t object, uint64_t offset)
{
    return (uint32_t)(jl_v8_field(heap, object, offset & ~UINT64_C(7)) >> (offset & 4) * 8);
}

int jl_v8_type(struct jl_v8_heap *heap, uint64_t object)
{
    uint64_t map = jl_v8_field(heap, object, 0);
    if (map && map % 8 == 0) /* it has just been copied, and says where to */
        map = jl_v8_field(heap, map + JL_V8_OBJECT_TAG, 0);
    uint64_t meta_map = jl_v8_field(heap, map, 0);
    /* A map's own map has the type of maps, and so has that one's. */
    uint16_t map_type = (uint16_t)jl_v8_field32(heap, meta_map, MAP_TYPE);
    if (map_type < FIRST_TYPE_OF_NO_STRING ||
        map_type != (uint16_t)jl_v8_field32(heap, jl_v8_field(heap, meta_map, 0), MAP_TYPE))
        return -1;
    return (uint16_t)jl_v8_field32(heap, map, MAP_TYPE);
}

uint32_t jl_v8_array_length(struct jl_v8_heap *heap, uint64_t array)
{
    uint64_t word = jl_v8_field(heap, array, ARRAY_LENGTH);
    /* The kinds of array changed over one by one, from 14.7. */
    if (heap->layout.has_plain_lengths ||
        (heap->layout.version >= JL_V8_VERSION(14, 7) && !jl_v8_is_integer(word)))
        return (uint32_t)word;
    return jl_v8_is_integer(word) && jl_v8_integer(word) > 0 ? (uint32_t)jl_v8_integer(word) : 0;
}

uint64_t jl_v8_element(struct jl_v8_heap *heap, uint64_t array, uint64_t index)
{
    return index < jl_v8_array_length(heap, array)
               ? jl_v8_field(heap, array, JL_V8_ARRAY_START + index * 8)
               : 0;
}

struct jl_piece jl_v8_copy(struct jl_v8_heap *heap, uint64_t address, size_t size)
{
    unsigned char *bytes = size && size <= MAX_COPY ? jl_must_alloc(size, 1) : NULL;
    if (bytes && jl_v8_read(heap, address, bytes, size))
        return (struct jl_piece){address, size, bytes};
    free(bytes);
    return (struct jl_piece){0};
}

struct jl_piece jl_v8_copy_byte_array(struct jl_v8_heap *heap, uint64_t array)
{
    /* An array that was never made is stood for by an oddball, whose first field is a number. */
    enum {
        ODDBALL_TYPE = 131
    };
    if (jl_v8_type(heap, array) <= ODDBALL_TYPE + 1)
        return (struct jl_piece){0};
    return jl_v8_copy(heap, array - JL_V8_OBJECT_TAG + JL_V8_ARRAY_START,
                      jl_v8_array_length(heap, array));
}

bool jl_v8_is_string(struct jl_v8_heap *heap, uint64_t object)
{
    return (unsigned)jl_v8_type(heap, object) < FIRST_TYPE_OF_NO_STRING;
}

uint32_t jl_v8_string_length(struct jl_v8_heap *heap, uint64_t string)
{
    return jl_v8_is_string(heap, string) ? jl_v8_field32(heap, string, STRING_LENGTH) : 0;
}

/* Only the embedder's code can say where these are, but it keeps a pointer and then the length. */
static uint64_t uncached_characters(struct jl_v8_heap *heap, uint64_t string)
{
    uint64_t resource = jl_v8_field(heap, string, STRING_CONTENT);
    for (uint64_t at = resource + 8; at < resource + RESOURCE_WORDS * sizeof at; at += 8) {
        if (jl_v8_word(heap, at + 8) == jl_v8_string_length(heap, string))
            return jl_v8_word(heap, at);
    }
    return 0;
}

/* The bytes may be the second half of the units. Whole blocks let the compiler use vectors. */
static void widen(const unsigned char *bytes, size_t count, uint16_t *units)
{
    unsigned char block[32];
    size_t at = 0;
    for (; at + sizeof block <= count; at += sizeof block) {
        memcpy(block, bytes + at, sizeof block);
        for (size_t i = 0; i < sizeof block; i++)
            units[at + i] = block[i];
    }
    for (; at < count; at++)
        units[at] = bytes[at];
}

static bool read_flat(struct jl_v8_heap *heap, uint64_t string, int type, uint32_t from,
                      uint32_t count, uint16_t *out)
{
    uint64_t start = (type & STRING_SHAPE_MASK) == SEQUENTIAL
                         ? string - JL_V8_OBJECT_TAG + STRING_CONTENT
                     : type & STRING_IS_UNCACHED ? uncached_characters(heap, string)
                                                 : jl_v8_field(heap, string, STRING_SECOND);
    if (!(type & STRING_IS_ONE_BYTE))
        return jl_v8_read(heap, start + from * sizeof *out, out, count * sizeof *out);
    unsigned char *bytes = (unsigned char *)out + count;
    if (!jl_v8_read(heap, start + from, bytes, count))
        return false;
    widen(bytes, count, out);
    return true;
}

/* Reads as far as the flat string that holds the first unit goes, and returns the count. */
static uint32_t read_run(struct jl_v8_heap *heap, uint64_t string, uint32_t from, uint32_t count,
                         uint16_t *out)
{
    for (unsigned depth = 0; depth < MAX_STRING_DEPTH; depth++) {
        uint32_t length = jl_v8_string_length(heap, string);
        if (from >= length)
            return 0;
        count = JL_MIN(count, length - from);
        int type = jl_v8_type(heap, string), shape = type & STRING_SHAPE_MASK;
        if (shape == SEQUENTIAL || shape == EXTERNAL)
            return read_flat(heap, string, type, from, count, out) ? count : 0;
        uint64_t first = jl_v8_field(heap, string, STRING_CONTENT);
        if (shape == SLICED) {
            from += (uint32_t)jl_v8_integer(jl_v8_field(heap, string, STRING_SECOND));
        } else if (shape == CONCATENATED && from >= jl_v8_string_length(heap, first)) {
            from -= jl_v8_string_length(heap, first);
            first = jl_v8_field(heap, string, STRING_SECOND);
        }
        string = first;
    }
    return 0;
}

bool jl_v8_string_units(struct jl_v8_heap *heap, uint64_t string, uint32_t from, uint32_t count,
                        uint16_t *out)
{
    for (uint32_t done = 0, run; done < count; done += run) {
        run = read_run(heap, string, from + done, count - done, out + done);
        if (!run)
            return false;
    }
    return true;
}

char *jl_v8_text(struct jl_v8_heap *heap, uint64_t string, uint32_t max_length)
{
    uint32_t length = jl_v8_string_length(heap, string), count = JL_MIN(length, max_length);
    if (!count)
        return NULL;
    uint16_t *units = jl_must_alloc(count, sizeof *units);
    char *text =
        jl_v8_string_units(heap, string, 0, count, units) ? jl_text_of_utf16(units, count) : NULL;
    free(units);
    return text;
}
