/* All the runtimes that jitlens knows, and look-ups across them. */
#ifndef JL_RUNTIMES_TABLE_H
#define JL_RUNTIMES_TABLE_H

#include "runtimes/runtime.h"

extern const struct jl_runtime *const jl_runtimes[]; /* ends in NULL */

/* A set of runtimes has a bit for each position in jl_runtimes. */
uint32_t jl_runtimes_of_binary(const char *path);
uint32_t jl_runtime_of_raw_name(const char *raw_name); /* in a map */

bool jl_runtimes_keep_frame_pointers(uint32_t set); /* whether any does */
bool jl_runtimes_need_heap(uint32_t set);

/* The first of a set that writes a dump, or else a map, once it is switched on; or NULL. */
const struct jl_runtime *jl_runtime_that_writes(uint32_t set, bool is_dump);

/* A raw name that no runtime knows is the function's name, as it stands. */
struct jl_code_name jl_parse_code_name(const char *raw_name);
enum jl_tier jl_tier_of_symbol(const char *symbol);

/* Visits the idioms of every runtime, then those of native code. *position begins as 0. */
const struct jl_idioms *jl_next_idioms(size_t *position);

#endif
