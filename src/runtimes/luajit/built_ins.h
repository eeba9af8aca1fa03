/* The names of functions that are not written in Lua, as the modules in package.loaded have them.
 */
#ifndef JL_RUNTIMES_LUAJIT_BUILT_INS_H
#define JL_RUNTIMES_LUAJIT_BUILT_INS_H

#include "base/hash.h"
#include "runtimes/luajit/layout.h"

/* Empty when zeroed. */
struct jl_lua_built_ins {
    struct jl_map names; /* by key */
    uint64_t next_search, pause;
};

void jl_lua_built_ins_deinit(struct jl_lua_built_ins *built_ins);

/* Given JL_LUA_CLOSURE_SIZE bytes of a closure: the same for all of one function, or 0 for Lua. */
uint64_t jl_lua_built_in_key(const unsigned char *closure);

/* NULL if there is none. It may search from a thread's globals, but ever more rarely. */
const char *jl_lua_built_in_name(struct jl_lua_built_ins *built_ins,
                                 const struct jl_runtime_host *host, uint64_t thread, uint64_t key);

#endif
