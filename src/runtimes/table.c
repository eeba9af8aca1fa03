#include "runtimes/table.h"

#include "base/text.h"
#include "runtimes/name_parser.h"

/* The folder NAME defines jl_NAME_runtime. Where two parse the same name, the earlier wins. */
#define RUNTIMES(X)   \
    X(libjitlens)     \
    X(node)           \
    X(python)         \
    X(dotnet)         \
    X(wasmtime)       \
    X(julia)          \
    X(llvm)           \
    X(onednn)         \
    X(erlang)         \
    X(php)            \
    X(luajit)         \
    X(hotspot)        \
    X(ocaml)          \
    X(ruby)           \
    X(go)             \
    X(javascriptcore) \
    X(bun)            \
    X(browser_engines)

#define DECLARATION(name) extern const struct jl_runtime jl_##name##_runtime;
#define ENTRY(name) &jl_##name##_runtime,

RUNTIMES(DECLARATION)
const struct jl_runtime *const jl_runtimes[] = {RUNTIMES(ENTRY) NULL};
_Static_assert(JL_COUNT_OF(jl_runtimes) - 1 <= 32, "a set of runtimes is 32 bits");

uint32_t jl_runtimes_of_binary(const char *path)
{
    const char *name = jl_base_name(path);
    uint32_t set = 0;
    for (size_t i = 0; jl_runtimes[i]; i++) {
        for (const char *const *prefix = jl_runtimes[i]->binaries; prefix && *prefix; prefix++)
            set |= (uint32_t)jl_starts_with(name, *prefix) << i;
    }
    return set;
}

bool jl_runtimes_keep_frame_pointers(uint32_t set)
{
    for (size_t i = 0; jl_runtimes[i]; i++)
        if ((set >> i & 1) && jl_runtimes[i]->keeps_frame_pointers)
            return true;
    return false;
}

bool jl_runtimes_need_heap(uint32_t set)
{
    for (size_t i = 0; jl_runtimes[i]; i++)
        if ((set >> i & 1) && jl_runtimes[i]->needs_heap)
            return true;
    return false;
}

const struct jl_runtime *jl_runtime_that_writes(uint32_t set, bool is_dump)
{
    for (size_t i = 0; jl_runtimes[i]; i++) {
        if ((set >> i & 1) && (is_dump ? jl_runtimes[i]->writes_dump : jl_runtimes[i]->writes_map))
            return jl_runtimes[i];
    }
    return NULL;
}

static uint32_t parse_by_any_runtime(const char *raw_name, struct jl_code_name *name)
{
    const struct jl_code_name unparsed = {.function = jl_span_of(raw_name),
                                          .tier = JL_TIER_GENERATED};
    for (size_t i = 0; jl_runtimes[i]; i++) {
        *name = unparsed;
        if (jl_runtimes[i]->parse_name && jl_runtimes[i]->parse_name(raw_name, name))
            return UINT32_C(1) << i;
    }
    *name = unparsed;
    return 0;
}

uint32_t jl_runtime_of_raw_name(const char *raw_name)
{
    struct jl_code_name name;
    uint32_t set = parse_by_any_runtime(raw_name, &name);
    const char *prefix = set ? jl_runtimes[__builtin_ctz(set)]->map_prefix : NULL;
    return !prefix || jl_starts_with(raw_name, prefix) ? set : 0;
}

struct jl_code_name jl_parse_code_name(const char *raw_name)
{
    struct jl_code_name name;
    parse_by_any_runtime(raw_name, &name);
    return name;
}

enum jl_tier jl_tier_of_symbol(const char *symbol)
{
    enum jl_tier tier = JL_TIER_NATIVE;
    for (size_t i = 0; jl_runtimes[i] && tier == JL_TIER_NATIVE; i++) {
        if (jl_runtimes[i]->tier_of_symbol)
            tier = jl_runtimes[i]->tier_of_symbol(symbol);
    }
    return tier;
}

const struct jl_idioms *jl_next_idioms(size_t *position)
{
    while (*position < JL_COUNT_OF(jl_runtimes)) {
        const struct jl_runtime *runtime = jl_runtimes[(*position)++];
        if (!runtime || runtime->idioms)
            return runtime ? runtime->idioms : &jl_native_idioms;
    }
    return NULL;
}
