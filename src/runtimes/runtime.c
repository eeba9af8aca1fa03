#include "runtimes/runtime.h"

#include "base/text.h"

const struct jl_runtime *const jl_runtimes[] = {
    &jl_libjitlens_runtime,
    &jl_node_runtime,
    &jl_python_runtime,
    &jl_dotnet_runtime,
    &jl_llvm_runtime,
    &jl_onednn_runtime,
    &jl_erlang_runtime,
    &jl_php_runtime,
    &jl_luajit_runtime,
    &jl_hotspot_runtime,
    &jl_ocaml_runtime,
    &jl_browser_engines_runtime,
    NULL,
};
_Static_assert(JL_COUNT_OF(jl_runtimes) <= JL_MOST_RUNTIMES, "a set of runtimes is 32 bits");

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

const struct jl_runtime *jl_runtime_that_writes(uint32_t set, bool is_dump)
{
    for (size_t i = 0; jl_runtimes[i]; i++) {
        if ((set >> i & 1) && (is_dump ? jl_runtimes[i]->writes_dump : jl_runtimes[i]->writes_map))
            return jl_runtimes[i];
    }
    return NULL;
}

static uint32_t parse_by_any_runtime(const char *spelling, struct jl_code_name *name)
{
    const struct jl_code_name unparsed = {.function = jl_span_of(spelling),
                                          .tier = JL_TIER_GENERATED};
    for (size_t i = 0; jl_runtimes[i]; i++) {
        *name = unparsed;
        if (jl_runtimes[i]->parse_name && jl_runtimes[i]->parse_name(spelling, name))
            return UINT32_C(1) << i;
    }
    *name = unparsed;
    return 0;
}

uint32_t jl_runtime_of_spelling(const char *spelling)
{
    struct jl_code_name name;
    uint32_t set = parse_by_any_runtime(spelling, &name);
    const char *prefix = set ? jl_runtimes[__builtin_ctz(set)]->map_prefix : NULL;
    return !prefix || jl_starts_with(spelling, prefix) ? set : 0;
}

struct jl_code_name jl_parse_code_name(const char *spelling)
{
    struct jl_code_name name;
    parse_by_any_runtime(spelling, &name);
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

struct jl_span jl_span_of(const char *text)
{
    return (struct jl_span){text, strlen(text)};
}

static bool take_tier_mark(struct jl_code_name *name, const struct jl_tier_mark *marks,
                           bool is_prefix)
{
    struct jl_span *function = &name->function;
    for (; marks->text; marks++) {
        size_t length = strlen(marks->text);
        if (length > function->length ||
            memcmp(function->text + (is_prefix ? 0 : function->length - length), marks->text,
                   length) != 0)
            continue;
        *function =
            (struct jl_span){function->text + (is_prefix ? length : 0), function->length - length};
        name->tier = marks->tier;
        return true;
    }
    return false;
}

bool jl_take_tier_prefix(struct jl_code_name *name, const struct jl_tier_mark *marks)
{
    return take_tier_mark(name, marks, true);
}

bool jl_take_tier_suffix(struct jl_code_name *name, const struct jl_tier_mark *marks)
{
    return take_tier_mark(name, marks, false);
}

bool jl_take_trailing_number(struct jl_span *span, char separator, uint32_t *number)
{
    size_t start = span->length;
    while (start > 0 && span->text[start - 1] >= '0' && span->text[start - 1] <= '9')
        start--;
    if (start == 0 || start == span->length || span->text[start - 1] != separator)
        return false;
    *number = 0;
    for (size_t at = start; at < span->length; at++)
        *number = *number * 10 + (uint32_t)(span->text[at] - '0');
    span->length = start - 1;
    return true;
}
