/* Embeds LuaJIT as a server does: each thread has a state, and resumes a coroutine of it from C. */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>

enum {
    THREADS = 3
};

static const char script[] = "local function handle()\n"
                             "  for i = 1, 200 do x = ('a b'):rep(i):gsub(' ', '_') end\n"
                             "end\n"
                             "while os.clock() < 0.8 do handle() coroutine.yield() end\n";

static void *serve(void *unused)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_State *request = lua_newthread(state);
    luaL_loadstring(request, script);
    while (lua_resume(request, 0) == LUA_YIELD)
        continue;
    lua_close(state);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, serve, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
