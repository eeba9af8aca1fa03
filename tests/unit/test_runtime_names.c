/* What the table of runtimes makes of the raw names in maps and dumps. */
#include <string.h>

#include "runtimes/table.h"
#include "unit.h"

static const struct spelling {
    const char *raw_name;
    const char *runtime;  /* that such a name in a map gives away, or "" */
    const char *function; /* NULL for the raw name */
    enum jl_tier tier;
    const char *file;
    uint32_t line;
    bool has_false_lines;
} spellings[] = {
    {"add [interpreted]", "libjitlens", "add", JL_TIER_INTERPRETED},
    {"JS:*add [stub]", "libjitlens", "JS:*add", JL_TIER_STUB},

    {"JS:~f /a.js:3:9", "Node", "f", JL_TIER_INTERPRETED, "/a.js", 3},
    {"JS:^f /a.js:3:9", "Node", "f", JL_TIER_BASELINE, "/a.js", 3, true},
    {"JS:+f node:fs:3:9", "Node", "f", JL_TIER_OPTIMISED, "node:fs", 3},
    {"JS:*'get x /my app/a.js:3:9", "Node", "get x", JL_TIER_OPTIMISED, "/my app/a.js", 3},
    {"LazyCompile:* file:///a.js:12", "Node", "", JL_TIER_OPTIMISED, "file:///a.js", 12},
    {"InterpretedFunction:f a.js:3", "Node", "f", JL_TIER_INTERPRETED, "a.js", 3},
    {"JS:leaf-2-liftoff", "Node", "leaf", JL_TIER_BASELINE},
    {"JS:leaf-2-turbofan", "Node", "leaf", JL_TIER_OPTIMISED},
    {"JS:js-to-wasm:i:i", "Node", "js-to-wasm:i:i", JL_TIER_STUB},
    {"Builtin:ArrayPush", "Node", NULL, JL_TIER_STUB},
    {"BytecodeHandler:Add", "Node", NULL, JL_TIER_INTERPRETED},
    {"RegExp:a b:1:2", "Node", NULL, JL_TIER_GENERATED},

    {"py::A.f:/x:y/a.py", "CPython", "A.f", JL_TIER_INTERPRETED, "/x:y/a.py"},

    {"int32 [a] N.A::F(int32[])[QuickJitted]", ".NET", "N.A::F(int32[])", JL_TIER_BASELINE},
    {"int32[] [a] A::F()[OptimizedTier1OSR]", ".NET", "A::F()", JL_TIER_OPTIMISED},
    {"void [a] A::F()[PreJIT]", ".NET", "A::F()", JL_TIER_BASELINE},
    {"stub<1> AllocateTemporaryEntryPoints", ".NET", NULL, JL_TIER_STUB},

    {"$lists:map/2", "Erlang", "lists:map/2", JL_TIER_BASELINE},
    {"lists:map/2", "", NULL, JL_TIER_BASELINE},
    {"$m:f/0-CodeInfoPrologue", "Erlang", "m:f/0", JL_TIER_BASELINE},
    {"$global::process_main", "Erlang", "global::process_main", JL_TIER_STUB},
    {"$m::codeHeader", "Erlang", "m::codeHeader", JL_TIER_STUB},

    {"JIT$leaf", "PHP", "leaf", JL_TIER_OPTIMISED},
    {"JIT$$exception_handler", "PHP", "exception_handler", JL_TIER_STUB},
    {"TRACE-3$A::leaf$12", "PHP", "A::leaf", JL_TIER_OPTIMISED},

    {"TRACE_4::w.lua:7", "LuaJIT", NULL, JL_TIER_OPTIMISED},

    {"Ion: f (a.js:3:9)", "SpiderMonkey", "f (a.js:3:9)", JL_TIER_OPTIMISED},
    {"BaselineIC: Call", "SpiderMonkey", "Call", JL_TIER_STUB},

    {"JSC-Baseline: f#A4AnP5", "JavaScriptCore", "f", JL_TIER_BASELINE},
    {"JSC-FTL: #own#CPBdlN", "JavaScriptCore", "#own", JL_TIER_OPTIMISED},
    {"JSC-DFG: #CLx5Yc", "JavaScriptCore", "#CLx5Yc", JL_TIER_OPTIMISED},
    {"JSC-InlineCache: InById handler", "JavaScriptCore", "InlineCache: InById handler",
     JL_TIER_STUB},

    {"wasm[0]::function[3]::leaf", "Wasmtime", "leaf", JL_TIER_GENERATED},
    {"wasm[0]::array_to_wasm_trampoline[3]", "Wasmtime", NULL, JL_TIER_STUB},

    {"julia_kernel!_129", "Julia", "kernel!", JL_TIER_OPTIMISED},
    {"japi1__include_80914.1", "Julia", "_include", JL_TIER_OPTIMISED},
    {"jfptr_outer_18", "Julia", "jfptr_outer", JL_TIER_STUB},

    /* Those that a parser begins to take apart before it gives up must come out whole. */
    {"", "", NULL, JL_TIER_GENERATED},
    {"$ns::function", "", NULL, JL_TIER_GENERATED},
    {"julia_init", "", NULL, JL_TIER_GENERATED},
    {"kernel_12", "", NULL, JL_TIER_GENERATED},
    {"TRACE_4", "", NULL, JL_TIER_GENERATED},
    {"TRACE-4", "", NULL, JL_TIER_GENERATED},
    {"f[Tier0]", "", NULL, JL_TIER_GENERATED},
    {"my rule: a/2", "", NULL, JL_TIER_GENERATED},
};

static bool spells(struct jl_span span, const char *text)
{
    return span.length == strlen(text) && (!span.length || !memcmp(span.text, text, span.length));
}

static void test_spellings(void **state)
{
    (void)state;
    for (const struct spelling *row = spellings; row < spellings + JL_COUNT_OF(spellings); row++) {
        struct jl_code_name name = jl_parse_code_name(row->raw_name);
        uint32_t set = jl_runtime_of_raw_name(row->raw_name);
        const char *runtime = set ? jl_runtimes[__builtin_ctz(set)]->name : "";
        if (strcmp(runtime, row->runtime) != 0 ||
            !spells(name.function, row->function ? row->function : row->raw_name) ||
            !spells(name.file, row->file ? row->file : "") || name.line != row->line ||
            name.tier != row->tier || name.has_false_lines != row->has_false_lines)
            fail_msg("\"%s\" gave \"%.*s\" of \"%s\", tier %d, line %u", row->raw_name,
                     (int)name.function.length, name.function.text, runtime, name.tier, name.line);
    }
}

static void test_every_parser_has_a_row(void **state)
{
    uint32_t seen = 0;
    (void)state;
    for (size_t i = 0; i < JL_COUNT_OF(spellings); i++)
        seen |= jl_runtime_of_raw_name(spellings[i].raw_name);
    for (size_t i = 0; jl_runtimes[i]; i++)
        assert_int_equal(seen >> i & 1, jl_runtimes[i]->parse_name != NULL);
}

static void test_tiers_of_code_that_is_built_in(void **state)
{
    (void)state;
    assert_int_equal(jl_tier_of_symbol("Builtins_AddHandler"), JL_TIER_INTERPRETED);
    assert_int_equal(jl_tier_of_symbol("Builtins_LoadIC_SlowHandler"), JL_TIER_STUB);
    assert_int_equal(jl_tier_of_symbol("_PyEval_EvalFrameDefault.cold"), JL_TIER_INTERPRETED);
    assert_int_equal(jl_tier_of_symbol("julia_rehashNOT._62718.1"), JL_TIER_OPTIMISED);
    assert_int_equal(jl_tier_of_symbol("julia_init"), JL_TIER_NATIVE);
    assert_int_equal(jl_tier_of_symbol("main"), JL_TIER_NATIVE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spellings),
        cmocka_unit_test(test_every_parser_has_a_row),
        cmocka_unit_test(test_tiers_of_code_that_is_built_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
