/* LuaJIT. Its frames are read from memory; a perf map is for imports, and needs a special build. */
#include "runtimes/luajit/reader.h"
#include "runtimes/name_parser.h"
#include "symbols/image.h"

static bool holds_luajit(const struct jl_image *image)
{
    return jl_image_defines(image, "luaJIT_setmode");
}

/* "TRACE_NUMBER::FILE:LINE" */
static bool parse_name(const char *raw_name, struct jl_code_name *name)
{
    if (!jl_take_tier_prefix(name,
                             (const struct jl_tier_mark[]){{"TRACE_", JL_TIER_OPTIMISED}, {NULL}}))
        return false;
    name->function = jl_span_of(raw_name);
    return strstr(raw_name, "::") != NULL;
}

static const struct jl_idioms idioms = {
    .runtime_paths = "luajit|luajit-2*|libluajit*",
};

const struct jl_runtime jl_luajit_runtime = {
    .name = "LuaJIT",
    .idioms = &idioms,
    .binaries = (const char *const[]){"luajit", "libluajit", NULL},
    .needs_heap = true,
    .parse_name = parse_name,
    .is_program = holds_luajit,
    .is_library = holds_luajit,
    .ops = &jl_luajit_ops,
};
