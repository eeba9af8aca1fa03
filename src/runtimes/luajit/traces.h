/*
 * Calls that a trace has inlined have no frames on the Lua stack. Its snapshots describe them, for
 * the places where it may have to leave; the last one before a pc stands for that pc.
 */
#ifndef JL_RUNTIMES_LUAJIT_TRACES_H
#define JL_RUNTIMES_LUAJIT_TRACES_H

#include "runtimes/luajit/protos.h"

struct jl_lua_traced_frame {
    uint64_t stamp; /* of its prototype */
    uint64_t pc;
};

struct jl_lua_snapshot {
    uint32_t code_offset, first_entry;
    uint16_t first_instruction;
    uint8_t entry_count;
    bool is_read;
    bool has_own_base; /* a tail call has replaced the function that the Lua stack shows */
    JL_ARRAY(struct jl_lua_traced_frame) frames; /* innermost first, down to the trace's base */
};

struct jl_lua_trace {
    uint64_t dispatch, look_time, head_hash;
    uint64_t instructions, entries;
    struct jl_range code;
    uint32_t number;
    size_t snapshot_count;
    struct jl_lua_snapshot *snapshots;
};

/* Empty when zeroed. */
struct jl_lua_traces {
    struct jl_map by_number;
};

void jl_lua_traces_deinit(struct jl_lua_traces *traces);

struct jl_lua_trace_finder {
    struct jl_lua_traces *traces;
    struct jl_lua_protos *protos;
    const struct jl_luajit_layout *layout;
    uint64_t dispatch;
};

/* The number is the one that the sample gives, or 0. NULL if no trace is known to hold the pc. */
struct jl_lua_trace *jl_lua_find_trace(const struct jl_lua_trace_finder *finder, uint32_t number,
                                       uint64_t pc);

/* NULL if it cannot be read. The prototypes of its frames are in the cache. */
const struct jl_lua_snapshot *jl_lua_snapshot_at(const struct jl_lua_trace_finder *finder,
                                                 struct jl_lua_trace *trace, struct jl_pc pc);

#endif
