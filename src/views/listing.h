/* A function's source and instructions in the terminal, with the samples of each. */
#ifndef JL_VIEWS_LISTING_H
#define JL_VIEWS_LISTING_H

#include "views/annotation.h"
#include "views/hot.h"
#include "views/sources.h"
#include "views/terminal.h"

struct jl_listing {
    struct jl_terminal out;
    struct jl_sources *sources;
    struct jl_disassembler *disassembler;
    bool shows_all; /* every instruction of every version, however long or cold */
};

void jl_print_listing(const struct jl_listing *listing, const struct jl_hot *hot,
                      const struct jl_hot_function *function);

#endif
