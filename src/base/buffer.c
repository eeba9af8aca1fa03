#include "base/buffer.h"

#include "base/array.h"
#include "base/text.h"

enum {
    SMALLEST_BUFFER = 256,
    REPLACEMENT_CHARACTER_SIZE = 3
};

bool jl_buffer_grow(struct jl_buffer *buffer, size_t extra)
{
    if (buffer->has_failed)
        return false;
    if (extra < SIZE_MAX - SMALLEST_BUFFER)
        buffer->bytes = jl_array_grow(buffer->bytes, 1, buffer->size, extra + SMALLEST_BUFFER,
                                      &buffer->capacity);
    if (extra < buffer->capacity - buffer->size)
        return true;
    buffer->has_failed = true;
    buffer->capacity = buffer->size; /* so that smaller pieces are refused too */
    return false;
}

void jl_buffer_deinit(struct jl_buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct jl_buffer){0};
}

void jl_put_sleb(struct jl_buffer *buffer, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value = (value - (value & 0x7f)) / 0x80)
        jl_put_u8(buffer, (unsigned)(value & 0x7f) | 0x80);
    jl_put_u8(buffer, (unsigned)(value & 0x7f));
}

void jl_put_padding(struct jl_buffer *buffer, size_t offset, size_t alignment)
{
    for (size_t count = (offset - buffer->size) & (alignment - 1); count > 0; count--)
        jl_put_u8(buffer, 0);
}

/* Copies while looking, a word at a time. False if some byte is not printable ASCII. */
static bool copy_if_printable(unsigned char *out, const char *text, size_t length)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t word = ones * ' ', unprintable = 0;
    if (length < sizeof word) {
        for (size_t at = 0; at < length; at++) {
            out[at] = (unsigned char)text[at];
            unprintable |= out[at] < ' ' || out[at] > '~';
        }
        return !unprintable;
    }
    for (size_t at = 0; at < length; at += sizeof word) {
        size_t from = JL_MIN(at, length - sizeof word);
        memcpy(&word, text + from, sizeof word);
        memcpy(out + from, &word, sizeof word);
        unprintable |= word | (word + ones) | (word - ones * ' ');
    }
    return !(unprintable & ones * 0x80);
}

void jl_put_clean_text(struct jl_buffer *buffer, const char *text, size_t most)
{
    size_t length = strlen(text);
    size_t capacity = JL_MIN(JL_MIN(length, most) * REPLACEMENT_CHARACTER_SIZE, most) + 1;
    unsigned char *room = jl_buffer_room(buffer, capacity);
    if (!room)
        return;
    if (length <= most && copy_if_printable(room, text, length))
        buffer->size += length;
    else
        buffer->size += jl_text_clean_copy((char *)room, capacity, text, length);
}
