/* Remembered code, in order of address. No two functions in it overlap. Empty when zeroed. */
#ifndef JL_AGENT_REGISTRY_H
#define JL_AGENT_REGISTRY_H

#include "agent/code.h"

struct jl_registry {
    struct jl_registry_entry *root;
};

/* A copy that owns all its text and tables, in one block for free(). NULL: no memory. */
struct jl_jit_code *jl_registry_copy(const struct jl_jit_code *code);

/* Gives a copy that is not in a registry another address. */
void jl_registry_place(struct jl_jit_code *copy, const void *start);

/* Takes over a copy that overlaps nothing. This cannot fail. */
void jl_registry_insert(struct jl_registry *registry, struct jl_jit_code *copy);

/* Hands a code back to the caller. */
void jl_registry_take_out(struct jl_registry *registry, struct jl_jit_code *code);

/* The code that holds an address, or else the first one above it, or else NULL. */
struct jl_jit_code *jl_registry_from(const struct jl_registry *registry, uintptr_t address);

void jl_registry_deinit(struct jl_registry *registry);

#endif
