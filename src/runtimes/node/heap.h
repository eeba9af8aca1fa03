/*
 * Objects and strings in V8's heap, as they are now. An object is given by its tagged pointer. The
 * collector may be moving it, so any field can be rubbish, and one that cannot be read is 0.
 */
#ifndef JL_RUNTIMES_NODE_HEAP_H
#define JL_RUNTIMES_NODE_HEAP_H

#include "runtimes/node/layout.h"

enum {
    JL_V8_OBJECT_TAG = 1,
    JL_V8_WEAK_TAG = 2,
    JL_V8_ARRAY_START = 16 /* of an array's elements or bytes */
};

struct jl_v8_heap {
    const struct jl_runtime_host *host;
    struct jl_v8_layout layout;
    struct jl_v8_block *blocks; /* what has been read since the host's look_time */
};

void jl_v8_heap_deinit(struct jl_v8_heap *heap);

static inline bool jl_v8_is_object(uint64_t word)
{
    return word % 8 == JL_V8_OBJECT_TAG && word >> 16 && !(word >> 48);
}

static inline bool jl_v8_is_integer(uint64_t word)
{
    return (uint32_t)word == 0;
}

static inline int32_t jl_v8_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

/* Any memory of the process. All or nothing. */
bool jl_v8_read(struct jl_v8_heap *heap, uint64_t address, void *out, size_t size);
uint64_t jl_v8_word(struct jl_v8_heap *heap, uint64_t address);

uint64_t jl_v8_field(struct jl_v8_heap *heap, uint64_t object, uint64_t offset);
uint32_t jl_v8_field32(struct jl_v8_heap *heap, uint64_t object, uint64_t offset);

/* The instance type, or -1 for what is no object. The numbers differ between versions. */
int jl_v8_type(struct jl_v8_heap *heap, uint64_t object);

uint32_t jl_v8_array_length(struct jl_v8_heap *heap, uint64_t array);
uint64_t jl_v8_element(struct jl_v8_heap *heap, uint64_t array,
                       uint64_t index); /* 0 past its end */

/* The caller frees the bytes. They are NULL if there are none, or too many to be real. */
struct jl_piece jl_v8_copy(struct jl_v8_heap *heap, uint64_t address, size_t size);
struct jl_piece jl_v8_copy_byte_array(struct jl_v8_heap *heap, uint64_t array);

bool jl_v8_is_string(struct jl_v8_heap *heap, uint64_t object);
uint32_t jl_v8_string_length(struct jl_v8_heap *heap, uint64_t string); /* 0 for anything else */
bool jl_v8_string_units(struct jl_v8_heap *heap, uint64_t string, uint32_t from, uint32_t count,
                        uint16_t *out);
/* Up to max_length UTF-16 units as UTF-8, for the caller to free. NULL if empty or no string. */
char *jl_v8_text(struct jl_v8_heap *heap, uint64_t string, uint32_t max_length);

#endif
