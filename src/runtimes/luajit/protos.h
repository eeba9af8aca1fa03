/*
 * The prototypes of Lua functions. One can be freed at any time and another made in its place, so
 * it is known by a stamp that is copied at each sample: its size, its lines, and its chunk name's
 * id.
 */
#ifndef JL_RUNTIMES_LUAJIT_PROTOS_H
#define JL_RUNTIMES_LUAJIT_PROTOS_H

#include "runtimes/luajit/built_ins.h"
#include "runtimes/luajit/names.h"
#include "runtimes/sampled_memory.h"

/* A native function that has a name has one too, with no bytecode. */
struct jl_lua_proto {
    struct jl_script_code base;
    uint64_t stamp;
    struct jl_range bytecode;
    uint32_t *instructions;
    uint32_t *lines;   /* one for each instruction, or NULL */
    bool is_built_in;  /* a few of the library's functions are written in Lua */
    bool was_compiled; /* when it last ran; a frame that waits for its callee does not tell */
};

struct jl_lua_protos {
    const struct jl_runtime_host *host;
    struct jl_script_cache cache;
    struct jl_lua_sources sources;
    struct jl_lua_built_ins built_ins;
    uint64_t thread; /* any that is alive; set it for each sample */
};

void jl_lua_protos_init(struct jl_lua_protos *protos, const struct jl_runtime_host *host);
void jl_lua_protos_deinit(struct jl_lua_protos *protos);

/* What a frame's slot holds. */
struct jl_lua_callee {
    enum {
        JL_LUA_UNCONFIRMED,
        JL_LUA_SCRIPT,
        JL_LUA_NATIVE,     /* in C, or in the interpreter itself */
        JL_LUA_PLACEHOLDER /* the frame was made to call a hook or an error handler */
    } kind;
    struct jl_lua_proto *proto; /* or NULL */
    uint64_t entry;             /* its first instruction, which a native function has too */
};

/* What the sample lacks is read late, but then only a prototype that was known before is trusted.
 */
struct jl_lua_callee jl_lua_find_callee(struct jl_lua_protos *protos,
                                        struct jl_sampled_memory *sample, uint64_t slot);

/* For bytecode that is still alive, as a trace keeps its own. NULL if there is none. */
struct jl_lua_proto *jl_lua_proto_around(struct jl_lua_protos *protos, uint64_t pc);

/* A pc is past the instruction that is being run, or else at the function's start. */
static inline bool jl_lua_proto_has_pc(const struct jl_lua_proto *proto, uint64_t pc)
{
    return proto && pc >= proto->bytecode.start && pc <= proto->bytecode.end &&
           pc % JL_LUA_INSTRUCTION == 0;
}

/* For the first instruction of one way of a branch: that of the other way. Otherwise 0. */
uint64_t jl_lua_other_way(const struct jl_lua_proto *proto, uint64_t instruction);

/* It has no line if the pc is not the prototype's. */
struct jl_script_frame jl_lua_frame_at(const struct jl_lua_proto *proto, uint64_t pc);

#endif
