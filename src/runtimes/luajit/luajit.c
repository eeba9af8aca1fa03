/* LuaJIT, which names its traces only in a special build. */
#include "runtimes/name_parser.h"

/* "TRACE_NUMBER::FILE:LINE" */
static bool parse_name(const char *raw_name, struct jl_code_name *name)
{
    if (!jl_take_tier_prefix(name,
                             (const struct jl_tier_mark[]){{"TRACE_", JL_TIER_OPTIMISED}, {NULL}}))
        return false;
    name->function = jl_span_of(raw_name);
    return strstr(raw_name, "::") != NULL;
}

const struct jl_runtime jl_luajit_runtime = {
    .name = "LuaJIT",
    .binaries = (const char *const[]){"luajit", "libluajit", NULL},
    .switch_advice = "it names its traces only when built with -DLUAJIT_USE_PERFTOOLS",
    .parse_name = parse_name,
};
