#include "views/protobuf.h"

#define ZLIB_CONST
#include <zlib.h>

#include "support/must.h"

enum wire_type {
    VARINT = 0,
    FIXED64 = 1,
    LENGTH_DELIMITED = 2,
    FIXED32 = 5
};

enum {
    WIRE_TYPE_BITS = 3
};

static void put_tag(struct jl_buffer *message, unsigned field, enum wire_type type)
{
    jl_put_uleb(message, field << WIRE_TYPE_BITS | type);
}

void jl_protobuf_present_number(struct jl_buffer *message, unsigned field, uint64_t value)
{
    put_tag(message, field, VARINT);
    jl_put_uleb(message, value);
}

void jl_protobuf_number(struct jl_buffer *message, unsigned field, uint64_t value)
{
    if (value)
        jl_protobuf_present_number(message, field, value);
}

void jl_protobuf_packed_fixed64(struct jl_buffer *elements, uint64_t value)
{
    for (size_t i = 0; i < sizeof value; i++)
        jl_put_u8(elements, (uint8_t)(value >> 8 * i));
}

void jl_protobuf_fixed64(struct jl_buffer *message, unsigned field, uint64_t value)
{
    put_tag(message, field, FIXED64);
    jl_protobuf_packed_fixed64(message, value);
}

void jl_protobuf_bytes(struct jl_buffer *message, unsigned field, const void *data, size_t size)
{
    put_tag(message, field, LENGTH_DELIMITED);
    jl_put_uleb(message, size);
    jl_put_bytes(message, data, size);
    JL_MUST(!message->has_failed);
}

void jl_protobuf_text(struct jl_buffer *message, unsigned field, const char *text)
{
    jl_protobuf_bytes(message, field, text, strlen(text));
}

void jl_protobuf_nest(struct jl_buffer *outer, unsigned field, struct jl_buffer *inner)
{
    JL_MUST(!inner->has_failed);
    jl_protobuf_bytes(outer, field, inner->bytes, inner->size);
    inner->size = 0;
}

static bool take_value(struct jl_cursor *message, uint64_t type, struct jl_protobuf_field *value)
{
    uint64_t size;
    switch (type) {
    case VARINT:
        return jl_take_uleb(message, &value->number);
    case LENGTH_DELIMITED:
        return jl_take_uleb(message, &size) && jl_take_part(message, size, &value->bytes);
    case FIXED64:
        return jl_cursor_skip(message, sizeof(uint64_t));
    case FIXED32:
        return jl_cursor_skip(message, sizeof(uint32_t));
    default:
        return false;
    }
}

struct jl_protobuf_field jl_protobuf_find(struct jl_cursor message, unsigned field)
{
    struct jl_protobuf_field found = {0};
    for (uint64_t tag; jl_take_uleb(&message, &tag);) {
        struct jl_protobuf_field value = {0};
        if (!take_value(&message, tag % (1 << WIRE_TYPE_BITS), &value))
            break;
        if (tag >> WIRE_TYPE_BITS == field)
            found = value;
    }
    return found;
}

void jl_write_gzipped(struct jl_sink *sink, const struct jl_buffer *bytes)
{
    const int gzip_window = MAX_WBITS + 16, memory_level = 8;
    z_stream stream = {.next_in = bytes->bytes};
    JL_MUST(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, memory_level,
                         Z_DEFAULT_STRATEGY) == Z_OK);
    for (int status = Z_OK; status == Z_OK;) {
        unsigned char packed[16384];
        size_t left = bytes->size - stream.total_in;
        stream.avail_in = (uInt)JL_MIN(left, INT32_MAX);
        stream.next_out = packed;
        stream.avail_out = sizeof packed;
        status = deflate(&stream, left == stream.avail_in ? Z_FINISH : Z_NO_FLUSH);
        jl_sink_bytes(sink, packed, sizeof packed - stream.avail_out);
    }
    deflateEnd(&stream);
}
