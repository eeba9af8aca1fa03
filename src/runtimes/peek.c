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
