#include "base/cursor.h"

static bool take_leb(struct jl_cursor *cursor, bool is_signed, uint64_t *out)
{
    uint64_t value = 0;
    unsigned shift = 0;
    for (size_t at = cursor->position; at < cursor->size && shift < 64; at++) {
        unsigned char byte = cursor->data[at];
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (byte & 0x80)
            continue;
        if (is_signed && shift < 64 && (byte & 0x40))
            value |= UINT64_MAX << shift;
        cursor->position = at + 1;
        *out = value;
        return true;
    }
    return false;
}

bool jl_take_uleb(struct jl_cursor *cursor, uint64_t *out)
{
    return take_leb(cursor, false, out);
}

bool jl_take_sleb(struct jl_cursor *cursor, int64_t *out)
{
    uint64_t bits;
    if (!take_leb(cursor, true, &bits))
        return false;
    *out = (int64_t)bits;
    return true;
}

bool jl_take_string(struct jl_cursor *cursor, const char **out)
{
    if (jl_cursor_left(cursor) == 0)
        return false;
    const unsigned char *start = jl_cursor_here(cursor);
    const unsigned char *end = memchr(start, 0, jl_cursor_left(cursor));
    if (!end)
        return false;
    cursor->position += (size_t)(end - start) + 1;
    *out = (const char *)start;
    return true;
}
