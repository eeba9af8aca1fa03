/* Memory that is handed out in pieces and freed all at once. A zeroed arena is empty. */
#ifndef JL_BASE_ARENA_H
#define JL_BASE_ARENA_H

#include <stddef.h>

struct jl_arena {
    struct jl_arena_chunk *newest;
    unsigned char *next;
    size_t left;
    size_t total;
};

/* Each gives NULL when memory runs out. Pieces are 8-aligned, not zeroed, and never move. */
void *jl_arena_alloc(struct jl_arena *arena, size_t size);
void *jl_arena_copy(struct jl_arena *arena, const void *bytes, size_t size);
char *jl_arena_string(struct jl_arena *arena, const char *text, size_t length); /* adds the NUL */

void jl_arena_deinit(struct jl_arena *arena);

#endif
