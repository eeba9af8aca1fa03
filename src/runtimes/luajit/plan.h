/*
 * What a sampler copies of LuaJIT. No variable leads to its state. A register does in Lua code, and
 * for the time in C the plan lists what earlier samples of each thread have found.
 */
#ifndef JL_RUNTIMES_LUAJIT_PLAN_H
#define JL_RUNTIMES_LUAJIT_PLAN_H

#include "runtimes/luajit/layout.h"

/* Empty when zeroed. */
struct jl_lua_roots {
    struct jl_lua_root {
        uint64_t thread_pointer, dispatch;
    } items[32];
    size_t added;
};

/* Returns whether that is news. It may take the place of the oldest. */
bool jl_lua_roots_learn(struct jl_lua_roots *roots, struct jl_lua_root root);

void jl_lua_plan(const struct jl_luajit_layout *layout, const struct jl_lua_roots *roots,
                 unsigned sp_register, struct jl_plan_builder *plan);

#endif
