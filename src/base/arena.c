#include "base/arena.h"

#include <stdint.h>
#include <string.h>

#include "base/array.h"

struct jl_arena_chunk {
    struct jl_arena_chunk *older;
    uint64_t words[];
};

enum {
    SMALLEST_CHUNK = 256,
    LARGEST_CHUNK = 1 << 20
};

void *jl_arena_alloc(struct jl_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = size ? (size + 7) & ~(size_t)7 : 8;
    if (size > arena->left) {
        size_t usual = JL_MIN(arena->total + SMALLEST_CHUNK, (size_t)LARGEST_CHUNK);
        size_t room = JL_MAX(size, usual);
        struct jl_arena_chunk *chunk = malloc(sizeof *chunk + room);
        if (!chunk)
            return NULL;
        chunk->older = arena->newest;
        *arena = (struct jl_arena){chunk, (unsigned char *)chunk->words, room, arena->total + room};
    }
    void *piece = arena->next;
    arena->next += size;
    arena->left -= size;
    return piece;
}

void *jl_arena_copy(struct jl_arena *arena, const void *bytes, size_t size)
{
    void *copy = jl_arena_alloc(arena, size);
    if (copy && size)
        memcpy(copy, bytes, size);
    return copy;
}

char *jl_arena_string(struct jl_arena *arena, const char *text, size_t length)
{
    char *copy = jl_arena_alloc(arena, length + 1);
    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

void jl_arena_deinit(struct jl_arena *arena)
{
    while (arena->newest) {
        struct jl_arena_chunk *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    *arena = (struct jl_arena){0};
}
