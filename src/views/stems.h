/* A name's stem is what an edit elsewhere leaves alone: the name without its line or its number. */
#ifndef JL_VIEWS_STEMS_H
#define JL_VIEWS_STEMS_H

#include <regex.h>
#include <stdbool.h>
#include <stdint.h>

struct jl_stem {
    uint64_t key;    /* a hash, which is not 0. That of "(anonymous) FILE:LINE" has no FILE in it */
    uint64_t number; /* the first that was taken out */
    bool is_numbered, is_anonymous;
};

struct jl_stemmer {
    regex_t *items;
    size_t count, capacity;
};

void jl_stemmer_init(struct jl_stemmer *stemmer);
void jl_stemmer_deinit(struct jl_stemmer *stemmer);
struct jl_stem jl_stem_of(const struct jl_stemmer *stemmer, const char *name);

#endif
