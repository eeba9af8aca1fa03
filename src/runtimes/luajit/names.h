/*
 * A Lua function has no name in memory. The name under which it is called is no substitute, since a
 * tail call leaves another function in its place. So its name is taken from its source.
 */
#ifndef JL_RUNTIMES_LUAJIT_NAMES_H
#define JL_RUNTIMES_LUAJIT_NAMES_H

#include "runtimes/script_cache.h"

/* Empty when zeroed. */
struct jl_lua_sources {
    struct jl_map by_path;
    size_t size;
};

void jl_lua_sources_deinit(struct jl_lua_sources *sources);

struct jl_lua_definition {
    const char *chunk; /* "@PATH", "=NAME", or the source itself */
    uint32_t first_line, line_count;
    bool is_stripped;
};

/* Its name is empty if the source gives none, is not to be had, or does not fit. */
struct jl_script_function *jl_lua_function_of(struct jl_lua_sources *sources,
                                              struct jl_script_cache *cache,
                                              const struct jl_runtime_host *host,
                                              const struct jl_lua_definition *definition);

#endif
