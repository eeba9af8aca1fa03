/* The little of protocol buffers that pprof and OTLP need, and the gzip that they travel in. */
#ifndef JL_VIEWS_PROTOBUF_H
#define JL_VIEWS_PROTOBUF_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "profile/sink.h"

/* Leaves out a value of 0. */
void jl_protobuf_number(struct jl_buffer *message, unsigned field, uint64_t value);
/* For a member of a oneof, where 0 differs from none. */
void jl_protobuf_present_number(struct jl_buffer *message, unsigned field, uint64_t value);
void jl_protobuf_fixed64(struct jl_buffer *message, unsigned field, uint64_t value);
void jl_protobuf_bytes(struct jl_buffer *message, unsigned field, const void *data, size_t size);
void jl_protobuf_text(struct jl_buffer *message, unsigned field, const char *text);

/* Moves what has been built in inner into a field of outer. */
void jl_protobuf_nest(struct jl_buffer *outer, unsigned field, struct jl_buffer *inner);

/* An element of a packed field. For the other kinds, use jl_put_uleb. */
void jl_protobuf_packed_fixed64(struct jl_buffer *elements, uint64_t value);

struct jl_protobuf_field {
    uint64_t number;        /* if it is a varint */
    struct jl_cursor bytes; /* if it is text or a message */
};

/* The last field with that number before any damage. It is zeroed if there is none. */
struct jl_protobuf_field jl_protobuf_find(struct jl_cursor message, unsigned field);

void jl_write_gzipped(struct jl_sink *sink, const struct jl_buffer *bytes);

#endif
