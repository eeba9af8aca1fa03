/*
 * Wasmtime needs no switch: target/object_search.c finds the image that a module runs in. Its perf
 * map and its jitdump use that image's symbols, except for a function that has a name.
 */
#include "base/text.h"
#include "runtimes/name_parser.h"
#include "symbols/wasmtime_sections.h"

static bool is_trampoline(const char *raw_name)
{
    static const char *const beginnings[] = {"signatures[",
                                             "module_start[",
                                             "component-trampolines[",
                                             "component-lower-import[",
                                             "unsafe-intrinsics-",
                                             "wasmtime_builtin_",
                                             "wasmtime_patchable_builtin_",
                                             "resource_drop_trampoline"};
    for (size_t i = 0; i < JL_COUNT_OF(beginnings); i++)
        if (jl_starts_with(raw_name, beginnings[i]))
            return true;
    return jl_starts_with(raw_name, "wasm[") && strstr(raw_name, "_to_wasm_trampoline[");
}

static bool parse_name(const char *raw_name, struct jl_code_name *name)
{
    struct jl_wasmtime_symbol symbol;
    if (jl_wasmtime_parse_symbol(raw_name, &symbol)) {
        name->function = jl_span_of(symbol.name ? symbol.name : raw_name);
        return true;
    }
    name->tier = JL_TIER_STUB;
    return is_trampoline(raw_name);
}

const struct jl_runtime jl_wasmtime_runtime = {
    .name = "Wasmtime",
    .binaries = (const char *const[]){"wasmtime", "libwasmtime", "_libwasmtime", NULL},
    .keeps_frame_pointers = true,
    .switch_advice = "turn on its jitdump (--profile=jitdump, or Config::profiler), which also "
                     "names modules that are soon dropped",
    .parse_name = parse_name,
};
