/* From linker names to the names that people read. */
#ifndef JL_SYMBOLS_DEMANGLE_H
#define JL_SYMBOLS_DEMANGLE_H

#include "base/arena.h"

/*
 * Demangles C++ and Rust, leaving out parameter lists and hashes, drops a symbol version, and adds
 * the suffix. A result is cut at 4 KiB. It lies in the arena.
 */
const char *jl_readable_name(struct jl_arena *arena, const char *linker_name, const char *suffix);

#endif
