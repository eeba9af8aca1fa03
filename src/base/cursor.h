/* The one way to read foreign bytes. A failed read does not move, so errors can quote the offset.
 */
#ifndef JL_BASE_CURSOR_H
#define JL_BASE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct jl_cursor {
    const unsigned char *data;
    size_t size;
    size_t position; /* never above size */
    bool swap;       /* the bytes are in the other byte order */
};

static inline struct jl_cursor jl_cursor_over(const void *data, size_t size)
{
    return (struct jl_cursor){.data = data, .size = size};
}

static inline size_t jl_cursor_left(const struct jl_cursor *cursor)
{
    return cursor->size - cursor->position;
}

static inline const unsigned char *jl_cursor_here(const struct jl_cursor *cursor)
{
    return cursor->data + cursor->position;
}

static inline bool jl_cursor_skip(struct jl_cursor *cursor, uint64_t count)
{
    if (count > jl_cursor_left(cursor))
        return false;
    cursor->position += (size_t)count;
    return true;
}

static inline bool jl_cursor_seek(struct jl_cursor *cursor, uint64_t position)
{
    if (position > cursor->size)
        return false;
    cursor->position = (size_t)position;
    return true;
}

static inline bool jl_take_bytes(struct jl_cursor *cursor, void *out, size_t count)
{
    if (count > jl_cursor_left(cursor))
        return false;
    memcpy(out, jl_cursor_here(cursor), count);
    cursor->position += count;
    return true;
}

/* Hands the next count bytes over as a cursor of their own. */
static inline bool jl_take_part(struct jl_cursor *cursor, uint64_t count, struct jl_cursor *part)
{
    if (count > jl_cursor_left(cursor))
        return false;
    *part = (struct jl_cursor){jl_cursor_here(cursor), (size_t)count, 0, cursor->swap};
    cursor->position += (size_t)count;
    return true;
}

static inline uint32_t jl_swap_u32(uint32_t value)
{
    return value << 24 | (value & 0xff00) << 8 | (value >> 8 & 0xff00) | value >> 24;
}

static inline uint64_t jl_swap_u64(uint64_t value)
{
    return (uint64_t)jl_swap_u32((uint32_t)value) << 32 | jl_swap_u32((uint32_t)(value >> 32));
}

static inline bool jl_take_u8(struct jl_cursor *cursor, uint8_t *out)
{
    return jl_take_bytes(cursor, out, sizeof *out);
}

static inline bool jl_take_u16(struct jl_cursor *cursor, uint16_t *out)
{
    if (!jl_take_bytes(cursor, out, sizeof *out))
        return false;
    if (cursor->swap)
        *out = (uint16_t)(*out << 8 | *out >> 8);
    return true;
}

static inline bool jl_take_u32(struct jl_cursor *cursor, uint32_t *out)
{
    if (!jl_take_bytes(cursor, out, sizeof *out))
        return false;
    if (cursor->swap)
        *out = jl_swap_u32(*out);
    return true;
}

static inline bool jl_take_u64(struct jl_cursor *cursor, uint64_t *out)
{
    if (!jl_take_bytes(cursor, out, sizeof *out))
        return false;
    if (cursor->swap)
        *out = jl_swap_u64(*out);
    return true;
}

bool jl_take_uleb(struct jl_cursor *cursor, uint64_t *out);
bool jl_take_sleb(struct jl_cursor *cursor, int64_t *out);

/* Takes a NUL-terminated string, which stays in the cursor's bytes. */
bool jl_take_string(struct jl_cursor *cursor, const char **out);

#endif
