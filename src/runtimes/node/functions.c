#include "runtimes/node/functions.h"

#include "support/clock.h"

enum {
    SHARED_DATA = 8,
    DEBUG_INFO_SHARED = 8,
    DEBUG_INFO_SCRIPT = 24,
    INTERPRETER_DATA_BYTECODE = 8,

    SCOPE_FLAGS = 8,
    SCOPE_LOCAL_COUNT = 24,
    SCOPE_REST = 32,
    SCOPE_HAS_SAVED_CLASS = 1 << 10,
    SCOPE_HAS_NAME = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
    LOCALS_IN_A_TABLE = 75, /* from this many on, one hash table has their names */

    MAX_NAME_LENGTH = 512,
    MAX_FUNCTIONS_IN_SCRIPT = 1 << 20,
    MAX_OWNERS = 1 << 20,
};

/* Searching a function takes about half a microsecond, so searches get a fiftieth of the time. */
#define PAUSE_FOR_EACH_SEARCHED (JL_MILLISECOND / 40)

/* Up to Node 20 a debugger, or the counting of coverage, puts an object of its own between. */
static uint64_t script_of(struct jl_v8_heap *heap, uint64_t shared)
{
    uint64_t script = jl_v8_field(heap, shared, heap->layout.shared.script);
    return jl_v8_field(heap, script, DEBUG_INFO_SHARED) == shared
               ? jl_v8_field(heap, script, DEBUG_INFO_SCRIPT)
               : script;
}

static uint32_t number_of(struct jl_v8_heap *heap, uint64_t shared)
{
    return jl_v8_field32(heap, shared, heap->layout.shared.number);
}

bool jl_v8_is_shared(struct jl_v8_heap *heap, uint64_t object)
{
    uint64_t list = jl_v8_field(heap, script_of(heap, object), heap->layout.script.functions);
    return jl_v8_element(heap, list, number_of(heap, object)) == (object | JL_V8_WEAK_TAG);
}

uint64_t jl_v8_shared_stamp(struct jl_v8_heap *heap, uint64_t shared)
{
    return (uint64_t)jl_v8_script_id(heap, script_of(heap, shared)) << 32 | number_of(heap, shared);
}

/* A scope has its function's names after its locals. The bounds came last at first, now first. */
static bool read_scope(struct jl_v8_heap *heap, uint64_t scope, struct jl_v8_function *function)
{
    uint64_t flags = jl_v8_field(heap, scope, SCOPE_FLAGS);
    uint64_t count = jl_v8_field(heap, scope, SCOPE_LOCAL_COUNT);
    uint64_t first = jl_v8_field(heap, scope, SCOPE_REST);
    uint64_t second = jl_v8_field(heap, scope, SCOPE_REST + 8);
    if (jl_v8_type(heap, scope) < 0 || jl_v8_is_string(heap, scope) || !jl_v8_is_integer(count))
        return false;
    flags = jl_v8_is_integer(flags) ? flags >> 32 : flags;
    count >>= 32;
    bool has_bounds_first =
        jl_v8_is_integer(first) && jl_v8_is_integer(second) && jl_v8_integer(second) >= 0;
    uint64_t at = SCOPE_REST + (has_bounds_first ? 16 : 0) +
                  8 * (count + (count < LOCALS_IN_A_TABLE ? count : 1)) +
                  (flags & SCOPE_HAS_SAVED_CLASS ? 8 : 0);
    uint64_t name = 0;
    if (flags & SCOPE_HAS_NAME) {
        name = jl_v8_field(heap, scope, at);
        at += 16;
    }
    if (flags & SCOPE_HAS_INFERRED_NAME) {
        name = jl_v8_string_length(heap, name) ? name : jl_v8_field(heap, scope, at);
        at += 8;
    }
    uint64_t start = has_bounds_first ? first : jl_v8_field(heap, scope, at);
    if (!jl_v8_is_integer(start))
        return false;
    function->start = (uint32_t)JL_MAX(jl_v8_integer(start), 0); /* a wrapper may begin at -1 */
    function->name = jl_v8_text(heap, name, MAX_NAME_LENGTH);
    /* A name that is there but cannot be read is being moved. */
    return function->name || jl_v8_is_integer(name) ||
           (jl_v8_type(heap, name) >= 0 && !jl_v8_string_length(heap, name));
}

struct jl_v8_function *jl_v8_function_at(struct jl_v8_functions *functions, struct jl_v8_heap *heap,
                                         uint64_t shared)
{
    struct jl_v8_script *script =
        jl_v8_is_shared(heap, shared)
            ? jl_v8_script_at(&functions->scripts, heap, script_of(heap, shared))
            : NULL;
    if (!script)
        return NULL;
    uint32_t number = number_of(heap, shared);
    struct jl_v8_function function = {jl_hash_pair(script->key, number), script};
    struct jl_v8_function *known = jl_map_get_pointer(&functions->by_key, function.key);
    if (known)
        return known;
    /* The first is the script's top level, whose scope may be a module's and has another form. */
    if (number &&
        !read_scope(heap, jl_v8_field(heap, shared, heap->layout.shared.scope), &function))
        return NULL;
    known = jl_must_copy(&function, sizeof function);
    JL_MUST(jl_map_put(&functions->by_key, function.key, (uintptr_t)known));
    return known;
}

/* Bytecode begins with its length. With a copy of the interpreter's entry, both are in a pair. */
static uint64_t unwrap_bytecode(struct jl_v8_heap *heap, uint64_t data)
{
    uint64_t first = jl_v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
    return jl_v8_is_object(first) ? first : data;
}

uint64_t jl_v8_bytecode_of_baseline(struct jl_v8_heap *heap, uint64_t code)
{
    return unwrap_bytecode(heap, jl_v8_field(heap, code, heap->layout.code.data));
}

uint64_t jl_v8_bytecode_of_shared(struct jl_v8_heap *heap, uint64_t shared)
{
    uint64_t data = jl_v8_field(heap, shared, SHARED_DATA);
    if (!jl_v8_is_object(jl_v8_field(heap, data, INTERPRETER_DATA_BYTECODE)))
        return data;
    const struct jl_v8_code_layout *code = &heap->layout.code;
    bool is_code = code->stream
                       ? jl_v8_field(heap, jl_v8_field(heap, data, code->stream), 8) == data
                       : jl_v8_type(heap, data) == heap->layout.code_type;
    return is_code ? jl_v8_bytecode_of_baseline(heap, data) : unwrap_bytecode(heap, data);
}

static void search_script(struct jl_v8_functions *functions, struct jl_v8_heap *heap,
                          struct jl_v8_script *script)
{
    uint64_t list = jl_v8_field(heap, script->object, heap->layout.script.functions);
    uint32_t length = jl_v8_array_length(heap, list);
    uint32_t count = length <= MAX_FUNCTIONS_IN_SCRIPT ? length : 0;
    script->next_search_time =
        heap->host->look_time + (count + functions->scripts.by_key.count) * PAUSE_FOR_EACH_SEARCHED;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t shared = jl_v8_element(heap, list, i) & ~(uint64_t)JL_V8_WEAK_TAG;
        uint64_t bytecode = jl_v8_bytecode_of_shared(heap, shared);
        if (jl_v8_is_object(bytecode))
            JL_MUST(jl_map_put(&functions->owners, bytecode, shared));
    }
}

static uint64_t known_owner(const struct jl_v8_functions *functions, struct jl_v8_heap *heap,
                            uint64_t bytecode)
{
    uint64_t shared = jl_map_get(&functions->owners, bytecode);
    return jl_v8_bytecode_of_shared(heap, shared) == bytecode ? shared : 0;
}

uint64_t jl_v8_find_owner(struct jl_v8_functions *functions, struct jl_v8_heap *heap,
                          uint64_t bytecode)
{
    if (functions->owners.count > MAX_OWNERS)
        jl_map_deinit(&functions->owners);
    uint64_t shared = known_owner(functions, heap, bytecode);
    size_t at = 0;
    for (struct jl_v8_script *script;
         !shared && (script = jl_map_next_pointer(&functions->scripts.by_key, &at));) {
        if (script->next_search_time > heap->host->look_time)
            continue;
        search_script(functions, heap, script);
        shared = known_owner(functions, heap, bytecode);
    }
    return shared;
}

struct jl_source_place jl_v8_place(const struct jl_v8_function *function, uint32_t offset)
{
    const struct jl_v8_script *script = function->script;
    struct jl_source_place place = {.function = function->name ? function->name : "",
                                    .file = script->name,
                                    .map_url = script->map_url,
                                    .map_url_hash = script->map_url_hash,
                                    .script_length = script->length};
    place.function_line = jl_v8_script_line(script, function->start, &place.function_column);
    place.line = jl_v8_script_line(script, offset, &place.column);
    return place;
}

void jl_v8_functions_sweep(struct jl_v8_functions *functions)
{
    struct jl_map all = functions->by_key;
    functions->by_key = (struct jl_map){0};
    size_t at = 0;
    for (struct jl_v8_function *function; (function = jl_map_next_pointer(&all, &at));) {
        if (function->is_in_use) {
            function->is_in_use = false;
            function->script->is_in_use = true;
            JL_MUST(jl_map_put(&functions->by_key, function->key, (uintptr_t)function));
        } else {
            free(function->name);
            free(function);
        }
    }
    jl_map_deinit(&all);
    jl_map_deinit(&functions->owners);
    jl_v8_scripts_sweep(&functions->scripts);
}

void jl_v8_functions_deinit(struct jl_v8_functions *functions)
{
    /* The first sweep leaves nothing marked as in use. */
    jl_v8_functions_sweep(functions);
    jl_v8_functions_sweep(functions);
}
