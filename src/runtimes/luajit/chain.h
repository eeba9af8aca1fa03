/*
 * The Lua frames of a sample. Each coroutine has a stack of its own. It is cut into runs where C
 * called the interpreter, and a run's anchor is the address of that call's native frame.
 */
#ifndef JL_RUNTIMES_LUAJIT_CHAIN_H
#define JL_RUNTIMES_LUAJIT_CHAIN_H

#include "runtimes/luajit/traces.h"
#include "runtimes/script_runs.h"

/* A native frame of the interpreter or of a trace. Registers that are not known are 0. */
struct jl_lua_activation {
    struct jl_pc pc;
    uint64_t sp;
    uint64_t dispatch, bytecode_pc, base, saved_base;
};

/* The part of the global state that says what is running. */
struct jl_lua_globals {
    uint64_t dispatch, current_thread, trace_base;
    int32_t mode; /* a trace's number, or negative */
};

/* False unless the address is that of a dispatch table. */
bool jl_lua_read_globals(const struct jl_luajit_layout *layout, struct jl_sampled_memory *memory,
                         uint64_t dispatch, struct jl_lua_globals *globals);

/* Follows a link to a native frame of the interpreter. */
static inline uint64_t jl_lua_cframe_at(struct jl_sampled_memory *memory, uint64_t address)
{
    return jl_sampled_word(memory, address) & ~(uint64_t)JL_LUA_CFRAME_FLAGS;
}

struct jl_lua_sample {
    struct jl_lua_trace_finder finder;
    const struct jl_memory *memory;
    struct jl_lua_globals globals;
    const struct jl_lua_activation *activations; /* innermost first */
    size_t activation_count;
};

/* The runs are left in the order of their anchors. One that breaks off ends in a gap. */
void jl_lua_read_chain(const struct jl_lua_sample *sample, struct jl_script_chain *chain);

#endif
