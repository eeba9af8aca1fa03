/* Reads CPython's memory, and its plainest objects. */
#ifndef JL_RUNTIMES_PYTHON_OBJECTS_H
#define JL_RUNTIMES_PYTHON_OBJECTS_H

#include "runtimes/python/layout.h"
#include "runtimes/sampled_memory.h"

enum {
    JL_PYTHON_MAX_STRING = 4096 /* characters; a longer one is cut */
};

struct jl_python_memory {
    const struct jl_python_layout *layout;
    struct jl_sampled_memory from;
};

static inline bool jl_python_read(struct jl_python_memory *memory, uint64_t address, void *out,
                                  size_t size)
{
    return jl_sampled_read(&memory->from, address, out, size);
}

/* 0 on failure. */
static inline uint64_t jl_python_word(struct jl_python_memory *memory, uint64_t address)
{
    return jl_sampled_word(&memory->from, address);
}

/* These give NULL for what is no such object. The caller frees the result. */
char *jl_python_string(struct jl_python_memory *memory, uint64_t object); /* in UTF-8 */
unsigned char *jl_python_bytes(struct jl_python_memory *memory, uint64_t object, size_t *size);

/* Each adds steps that note what the function above reads. They change the variable `size`. */
void jl_python_plan_string(const struct jl_python_layout *layout, struct jl_plan_builder *plan,
                           uint8_t object, uint8_t size);
void jl_python_plan_bytes(const struct jl_python_layout *layout, struct jl_plan_builder *plan,
                          uint8_t object, uint8_t size);

#endif
