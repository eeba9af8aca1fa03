/*
 * Bytes being put together, in the host's byte order. A zeroed buffer is empty. When memory runs
 * out it notes that and takes no more, so a writer checks once, at the end.
 */
#ifndef JL_BASE_BUFFER_H
#define JL_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct jl_buffer {
    unsigned char *bytes;
    size_t size, capacity;
    bool has_failed;
};

bool jl_buffer_grow(struct jl_buffer *buffer, size_t extra);
void jl_buffer_deinit(struct jl_buffer *buffer);

/* Empties it for another use. Keeps its memory unless that is over 1 MiB. */
static inline void jl_buffer_reset(struct jl_buffer *buffer)
{
    if (buffer->has_failed || buffer->capacity > 1 << 20)
        jl_buffer_deinit(buffer);
    buffer->size = 0;
}

/* Room for extra more bytes, or NULL. The caller adds what it uses to size. */
static inline unsigned char *jl_buffer_room(struct jl_buffer *buffer, size_t extra)
{
    if (extra >= buffer->capacity - buffer->size && !jl_buffer_grow(buffer, extra))
        return NULL;
    return buffer->bytes + buffer->size;
}

static inline void jl_put_bytes(struct jl_buffer *buffer, const void *bytes, size_t count)
{
    unsigned char *room = jl_buffer_room(buffer, count);
    if (room && count) {
        memcpy(room, bytes, count);
        buffer->size += count;
    }
}

static inline void jl_put_u8(struct jl_buffer *buffer, unsigned value)
{
    jl_put_bytes(buffer, &(uint8_t){(uint8_t)value}, 1);
}

static inline void jl_put_u16(struct jl_buffer *buffer, uint16_t value)
{
    jl_put_bytes(buffer, &value, sizeof value);
}

static inline void jl_put_u32(struct jl_buffer *buffer, uint32_t value)
{
    jl_put_bytes(buffer, &value, sizeof value);
}

static inline void jl_put_u64(struct jl_buffer *buffer, uint64_t value)
{
    jl_put_bytes(buffer, &value, sizeof value);
}

/* Fills in a field that was put earlier. */
static inline void jl_patch_u32(struct jl_buffer *buffer, size_t offset, uint32_t value)
{
    if (!buffer->has_failed)
        memcpy(buffer->bytes + offset, &value, sizeof value);
}

static inline void jl_put_uleb(struct jl_buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        jl_put_u8(buffer, (unsigned)(value & 0x7f) | 0x80);
    jl_put_u8(buffer, (unsigned)value);
}

void jl_put_sleb(struct jl_buffer *buffer, int64_t value);

/* Puts zeros until the bytes since offset are a multiple of alignment, a power of two. */
void jl_put_padding(struct jl_buffer *buffer, size_t offset, size_t alignment);

/* Puts text, made clean as in text.h and cut to at most `most` bytes, with no NUL. */
void jl_put_clean_text(struct jl_buffer *buffer, const char *text, size_t most);

#endif
