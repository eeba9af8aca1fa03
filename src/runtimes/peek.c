#include "runtimes/peek.h"

#include "support/must.h"

enum {
    MAX_COPY_SIZE = 64 << 20
};

uint64_t jl_peek_number(const struct jl_runtime_host *host, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return host->read(host->context, address, &value, size) ? value : 0;
}

void jl_peek_text(const struct jl_runtime_host *host, uint64_t address, char *out, size_t capacity)
{
    /* A short string may lie just before a page that cannot be read. */
    size_t length = capacity - 1;
    if (!host->read(host->context, address, out, length)) {
        length = JL_MIN(length, JL_PEEK_PAGE_SIZE - address % JL_PEEK_PAGE_SIZE);
        if (!host->read(host->context, address, out, length))
            length = 0;
    }
    out[length] = '\0';
}

uint64_t jl_copy_field(const struct jl_piece *object, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    struct jl_cursor cursor = jl_cursor_over(object->bytes, object->size);
    return jl_cursor_seek(&cursor, offset) && jl_take_bytes(&cursor, &value, size) ? value : 0;
}

struct jl_piece jl_peek_copy(const struct jl_runtime_host *host, uint64_t start, uint64_t end)
{
    if (end <= start || end - start > MAX_COPY_SIZE)
        return (struct jl_piece){0};
    size_t size = (size_t)(end - start);
    unsigned char *bytes = malloc(size);
    JL_MUST(bytes);
    if (!host->read(host->context, start, bytes, size)) {
        free(bytes);
        return (struct jl_piece){0};
    }
    return (struct jl_piece){start, size, bytes};
}

void jl_copy_free(struct jl_piece *copy)
{
    free((void *)copy->bytes);
    *copy = (struct jl_piece){0};
}

bool jl_peek_cached(void *context, uint64_t address, void *out, size_t size)
{
    struct jl_peek_cache *cache = context;
    const struct jl_runtime_host *host = cache->host;
    uint64_t offset = address % sizeof cache->blocks->bytes, start = address - offset;
    struct jl_peek_block *block = &cache->blocks[jl_hash_word(start) % JL_COUNT_OF(cache->blocks)];
    if (!start || offset + size > sizeof block->bytes)
        return host->read(host->context, address, out, size);
    if (block->address != start || block->look_time != host->look_time) {
        block->look_time = host->look_time;
        block->address =
            host->read(host->context, start, block->bytes, sizeof block->bytes) ? start : 0;
        if (!block->address)
            return host->read(host->context, address, out, size);
    }
    memcpy(out, block->bytes + offset, size);
    return true;
}
