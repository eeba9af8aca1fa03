/* From linker names to the names that people read. */
#ifndef JL_SYMBOLS_DEMANGLE_H
#define JL_SYMBOLS_DEMANGLE_H

#include "base/arena.h"

/* Languages whose linker names could as well be C's, and are decoded only in their own binaries. */
enum {
    JL_LANGUAGE_ADA = 1,
    JL_LANGUAGE_HASKELL = 2,
};

/* The language whose runtime a symbol belongs to, or 0. */
unsigned jl_language_of_symbol(const char *linker_name);

/*
 * Demangles a name, leaving out parameter lists, hashes, a symbol version and what compilers append
 * to the copies and parts of a function, and adds the suffix. A result is cut at 4 KiB. It lies in
 * the arena.
 */
const char *jl_readable_name_in(struct jl_arena *arena, const char *linker_name, unsigned languages,
                                const char *suffix);

static inline const char *jl_readable_name(struct jl_arena *arena, const char *linker_name,
                                           const char *suffix)
{
    return jl_readable_name_in(arena, linker_name, 0, suffix);
}

#endif
