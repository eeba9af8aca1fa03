/* Native frames for Lua programs to pass through: by the C API, and by the FFI. */
#include <lauxlib.h>
#include <stdint.h>

volatile uint64_t sink;

int luaopen_lua_hops(lua_State *state);
void ffi_hop(void (*callback)(void));
void native_burn(unsigned count);

void ffi_hop(void (*callback)(void))
{
    callback();
    sink++;
}

void native_burn(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        sink = sink * 31 + i;
}

static int api_hop(lua_State *state)
{
    lua_call(state, 0, 0);
    return 0;
}

int luaopen_lua_hops(lua_State *state)
{
    lua_pushcfunction(state, api_hop);
    return 1;
}
