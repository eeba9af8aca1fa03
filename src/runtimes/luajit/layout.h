/*
 * Where LuaJIT 2.1 keeps what is read, in builds with 64-bit references. Its global state differs
 * from month to month and between forks, so those offsets are taken from the interpreter's code.
 */
#ifndef JL_RUNTIMES_LUAJIT_LAYOUT_H
#define JL_RUNTIMES_LUAJIT_LAYOUT_H

#include "runtimes/ops.h"

enum {
    JL_LUA_TYPE = 9, /* the byte in any object that holds its enum jl_lua_type */
    JL_LUA_STATE_GLOBALS = 16,
    JL_LUA_STATE_BASE = 32,
    JL_LUA_STATE_STACK_END = 48,
    JL_LUA_STATE_STACK = 56,
    JL_LUA_STATE_ENVIRONMENT = 72,
    JL_LUA_STATE_CFRAME = 80,
    JL_LUA_STATE_SIZE = 88,
    JL_LUA_CLOSURE_KIND = 10, /* 0 for a Lua function */
    JL_LUA_CLOSURE_BYTECODE = 32,
    JL_LUA_CLOSURE_SIZE = 48,
    JL_LUA_PROTO_SIZE = 56, /* of the prototype with all that follows it; its stamp starts here */
    JL_LUA_PROTO_CHUNK = 64,
    JL_LUA_PROTO_STAMP_SIZE = 32,
    JL_LUA_PROTO_BYTECODE = 104,
    JL_LUA_STRING_ID = 12, /* then its hash and its length */
    JL_LUA_STRING_LENGTH = 20,
    JL_LUA_STRING_TEXT = 24,
    JL_LUA_SLOT = 8,
    JL_LUA_FRAME_FUNCTION = -16, /* from a frame's base */
    JL_LUA_FRAME_LINK = -8,
    JL_LUA_FRAME_CONTINUATION = -32,
    JL_LUA_FRAME_CONTINUATION_PC = -24,
    JL_LUA_INSTRUCTION = 4,
    JL_LUA_CALL_SLOT = -3, /* from a return pc: the byte that says where the call put its frame */
    JL_LUA_POINTER_BITS = 47,
    JL_LUA_CFRAME_FLAGS = 3,
    JL_LUA_MAX_TRACE_FRAME = 4096 /* below the interpreter's native frame */
};

enum jl_lua_type {
    JL_LUA_STRING = 4,
    JL_LUA_THREAD = 6,
    JL_LUA_PROTO,
    JL_LUA_FUNCTION,
    JL_LUA_TRACE,
    JL_LUA_TABLE = 11
};

/* A link is a return pc, or else one of these with the distance to the caller's base. */
enum jl_lua_link {
    JL_LUA_LINK_FROM_C = 1,
    JL_LUA_LINK_CONTINUATION,
    JL_LUA_LINK_VARARG,
    JL_LUA_LINK_FROM_PROTECTED_C = 5,
    JL_LUA_LINK_IS_DISTANCE = 3, /* two masks */
    JL_LUA_LINK_KIND = 7
};

struct jl_luajit_layout {
    struct jl_piece interpreter;  /* all of its machine code */
    struct jl_range exit_handler; /* the part of it that runs below a trace's frame */
    uint32_t dispatch;            /* from the global state to the table that a register points to */
    /* From that table. The base of a running trace follows its thread, and the main thread the
     * mode. */
    int32_t current_thread, mode, traces; /* traces is 0 if they cannot be read */
    struct {
        uint32_t size, result_count, thread, pc, previous;
        uint32_t trace_padding; /* which is added below it on the way into a trace */
    } cframe;                   /* the interpreter's native frame */
    struct {
        uint8_t dispatch, pc, base, saved_base; /* the last is for the time of a short call to C */
    } registers;
    /* Whether the pc register has reached an instruction, but has yet to move past it. */
    bool (*is_dispatching)(const struct jl_luajit_layout *layout, uint64_t address);
    struct jl_range ffi_call; /* through which the interpreter calls C for the FFI; or empty */
    /* The frame pointer of that function, for a walk that has reached it without one; or 0. */
    uint64_t (*find_ffi_frame)(const struct jl_luajit_layout *layout,
                               const struct jl_runtime_host *host, const struct jl_walk *walk);
};

static inline uint64_t jl_lua_pointer_in(uint64_t value)
{
    return value & ((UINT64_C(1) << JL_LUA_POINTER_BITS) - 1);
}

static inline uint64_t jl_lua_value_of(uint64_t pointer, enum jl_lua_type type)
{
    return ~(uint64_t)type << JL_LUA_POINTER_BITS | pointer;
}

static inline bool jl_lua_value_is(uint64_t value, enum jl_lua_type type)
{
    return ~value >> JL_LUA_POINTER_BITS == type;
}

static inline uint64_t jl_lua_offset(uint64_t address, int64_t offset)
{
    return address + (uint64_t)offset;
}

#endif
