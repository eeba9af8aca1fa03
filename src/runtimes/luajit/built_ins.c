#include "runtimes/luajit/built_ins.h"

#include "runtimes/sampled_memory.h"
#include "support/clock.h"

enum {
    KIND_C = 1, /* higher kinds number LuaJIT's own functions */
    CLOSURE_C_FUNCTION = 40,
    TABLE_NODES = 40,
    TABLE_MASK = 48, /* in the upper half of that word */
    MAX_NODES = 4096,
    MAX_KEY = 64,
    MAX_READS = 8192, /* in one search */
    MAX_NAMES = 1 << 14
};

struct table_node {
    uint64_t value, key, next;
};

struct lua_module_search {
    struct jl_lua_built_ins *built_ins;
    struct jl_sampled_memory now;
    unsigned reads;
};

void jl_lua_built_ins_deinit(struct jl_lua_built_ins *built_ins)
{
    size_t position = 0;
    for (char *name; (name = jl_map_next_pointer(&built_ins->names, &position));)
        free(name);
    jl_map_deinit(&built_ins->names);
}

uint64_t jl_lua_built_in_key(const unsigned char *closure)
{
    uint8_t kind = closure[JL_LUA_CLOSURE_KIND];
    return kind == KIND_C ? jl_word_in(closure, CLOSURE_C_FUNCTION) : kind;
}

static bool read_object(struct lua_module_search *search, uint64_t address, void *out, size_t size)
{
    return search->reads++ < MAX_READS && jl_sampled_read(&search->now, address, out, size);
}

/* The caller frees the nodes. */
static size_t read_nodes(struct lua_module_search *search, uint64_t table,
                         struct table_node **nodes)
{
    unsigned char head[TABLE_MASK + JL_LUA_SLOT];
    *nodes = NULL;
    if (!read_object(search, table, head, sizeof head) || head[JL_LUA_TYPE] != JL_LUA_TABLE)
        return 0;
    size_t count = JL_MIN((jl_word_in(head, TABLE_MASK) >> 32) + 1, (uint64_t)MAX_NODES);
    *nodes = jl_must_alloc(count, sizeof **nodes);
    return read_object(search, jl_word_in(head, TABLE_NODES), *nodes, count * sizeof **nodes)
               ? count
               : 0;
}

static bool read_key(struct lua_module_search *search, const struct table_node *node,
                     char key[MAX_KEY])
{
    uint64_t string = jl_lua_pointer_in(node->key);
    uint32_t length;
    if (!jl_lua_value_is(node->key, JL_LUA_STRING) ||
        !read_object(search, string + JL_LUA_STRING_LENGTH, &length, sizeof length) ||
        length - 1 >= MAX_KEY - 1)
        return false;
    key[length] = 0;
    return read_object(search, string + JL_LUA_STRING_TEXT, key, length);
}

static uint64_t table_in(struct lua_module_search *search, uint64_t table, const char *name)
{
    struct table_node *nodes;
    char key[MAX_KEY];
    uint64_t found = 0;
    for (size_t i = 0, count = read_nodes(search, table, &nodes); i < count && !found; i++)
        if (jl_lua_value_is(nodes[i].value, JL_LUA_TABLE) && read_key(search, &nodes[i], key) &&
            strcmp(key, name) == 0)
            found = jl_lua_pointer_in(nodes[i].value);
    free(nodes);
    return found;
}

static void name_functions(struct lua_module_search *search, uint64_t table, const char *module)
{
    struct jl_map *names = &search->built_ins->names;
    struct table_node *nodes;
    unsigned char closure[JL_LUA_CLOSURE_SIZE];
    char key[MAX_KEY];
    for (size_t i = 0, count = read_nodes(search, table, &nodes); i < count; i++) {
        if (!jl_lua_value_is(nodes[i].value, JL_LUA_FUNCTION) ||
            !read_object(search, jl_lua_pointer_in(nodes[i].value), closure, sizeof closure))
            continue;
        uint64_t function = jl_lua_built_in_key(closure);
        if (function && !jl_map_get(names, function) && names->count < MAX_NAMES &&
            read_key(search, &nodes[i], key))
            JL_MUST(
                jl_map_put(names, function,
                           (uintptr_t)jl_must_format("%s%s%s", module, *module ? "." : "", key)));
    }
    free(nodes);
}

/* Scripts give the library's functions other names, so its own modules come first. */
static void search_modules(struct lua_module_search *search, uint64_t globals)
{
    static const char *const library[] = {"string", "table", "math", "coroutine", "io", "os"};
    struct table_node *nodes;
    char key[MAX_KEY];
    uint64_t loaded = table_in(search, table_in(search, globals, "package"), "loaded");
    for (size_t i = 0; i < JL_COUNT_OF(library); i++)
        name_functions(search, table_in(search, loaded, library[i]), library[i]);
    name_functions(search, globals, "");
    for (size_t i = 0, count = read_nodes(search, loaded, &nodes); i < count; i++)
        if (jl_lua_value_is(nodes[i].value, JL_LUA_TABLE) && read_key(search, &nodes[i], key))
            name_functions(search, jl_lua_pointer_in(nodes[i].value), key);
    free(nodes);
}

const char *jl_lua_built_in_name(struct jl_lua_built_ins *built_ins,
                                 const struct jl_runtime_host *host, uint64_t thread, uint64_t key)
{
    if (!jl_map_get(&built_ins->names, key) && host->look_time >= built_ins->next_search) {
        struct lua_module_search search = {built_ins, {.host = host}};
        built_ins->pause = 4 * built_ins->pause + 20 * JL_MILLISECOND;
        built_ins->next_search = host->look_time + built_ins->pause;
        search_modules(&search, jl_sampled_word(&search.now, thread + JL_LUA_STATE_ENVIRONMENT));
    }
    return jl_map_get_pointer(&built_ins->names, key);
}
