#include "runtimes/hotspot/memory.h"

#include "support/must.h"

enum {
    MAX_COPY_SIZE = 8 << 20
};

uint64_t jl_jvm_number(const struct jl_runtime_host *host, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return host->read(host->context, address, &value, size) ? value : 0;
}

void jl_jvm_text(const struct jl_runtime_host *host, uint64_t address, char *out, size_t capacity)
{
    /* A short string may lie just before a page that cannot be read. */
    size_t length = capacity - 1;
    if (!host->read(host->context, address, out, length)) {
        length = JL_MIN(length, JL_JVM_PAGE_SIZE - address % JL_JVM_PAGE_SIZE);
        if (!host->read(host->context, address, out, length))
            length = 0;
    }
    out[length] = '\0';
}

uint64_t jl_jvm_field(const struct jl_piece *object, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    struct jl_cursor cursor = jl_cursor_over(object->bytes, object->size);
    return jl_cursor_seek(&cursor, offset) && jl_take_bytes(&cursor, &value, size) ? value : 0;
}

struct jl_piece jl_jvm_copy(const struct jl_runtime_host *host, uint64_t start, uint64_t end)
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

void jl_jvm_free_copy(struct jl_piece *copy)
{
    free((void *)copy->bytes);
    *copy = (struct jl_piece){0};
}

bool jl_jvm_take_packed(uint32_t version, struct jl_cursor *cursor, uint32_t *number)
{
    enum {
        MAX_BYTES = 5,
        FIRST_CONTINUING_BYTE = 192
    };
    uint32_t excluded = version >= 20; /* from then on no byte is 0 */
    uint8_t byte = FIRST_CONTINUING_BYTE;
    *number = 0;
    for (unsigned i = 0; i < MAX_BYTES && byte >= FIRST_CONTINUING_BYTE; i++) {
        if (!jl_take_u8(cursor, &byte) || byte < excluded)
            return false;
        *number += (byte - excluded) << 6 * i;
    }
    return true;
}
