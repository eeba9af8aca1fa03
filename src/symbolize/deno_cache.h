/* Deno runs what it has made of TypeScript without the comment that holds the map, but caches both.
 */
#ifndef JL_SYMBOLIZE_DENO_CACHE_H
#define JL_SYMBOLIZE_DENO_CACHE_H

#include "target/address_space.h"

/* Whether the process is Deno, and the script one that it translates. */
bool jl_is_translated_by_deno(const struct jl_address_space *space, const char *script);

/* Where the translation of the file at a path would be, or NULL. The caller frees it. */
char *jl_deno_cached_path(const struct jl_address_space *space, const char *path);

#endif
