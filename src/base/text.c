#include "base/text.h"

#include <stdint.h>

static bool is_clean_character(uint32_t point)
{
    bool is_control = point < 0x20 || (point >= 0x7f && point < 0xa0);
    bool is_layout = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    bool is_invalid = (point >= 0xd800 && point < 0xe000) || point == 0xfffe || point == 0xffff ||
                      point > 0x10ffff;
    return !is_control && !is_layout && !is_invalid;
}

/* Returns the length of the well-formed sequence at text, or 0 if there is none. */
static size_t decode_character(const char *text, size_t length, uint32_t *point)
{
    static const uint32_t smallest_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || size > length)
        return 0;
    *point &= 0x7fu >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3f);
    }
    return *point >= smallest_of_length[size] ? size : 0;
}

size_t jl_text_clean_prefix(const char *text, size_t length)
{
    size_t at = 0;
    while (at < length) {
        uint32_t point;
        size_t size = decode_character(text + at, length - at, &point);
        if (!size || !is_clean_character(point))
            break;
        at += size;
    }
    return at;
}

size_t jl_text_clean_copy(char *out, size_t capacity, const char *text, size_t length)
{
    size_t written = 0;
    for (size_t at = 0; at < length;) {
        uint32_t point;
        size_t size = decode_character(text + at, length - at, &point);
        const char *piece = text + at;
        size_t piece_size = size;
        if (!size || !is_clean_character(point)) {
            piece = size && point >= '\t' && point <= '\r' ? " " : "\xef\xbf\xbd";
            piece_size = strlen(piece);
        }
        if (piece_size >= capacity - written)
            break;
        memcpy(out + written, piece, piece_size);
        written += piece_size;
        at += size ? size : 1;
    }
    out[written] = '\0';
    return written;
}

bool jl_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *jl_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
