#include "views/interpreters.h"

#include "base/text.h"
#include "profile/calls.h"
#include "support/must.h"

#define SYMBOLS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define WHICH_SAMPLER                                                                          \
    "The default sampler uses one of them where it may; -e, -a and --cgroup need bpf, and so " \
    "root."

/* These are known by their symbols alone, so that profiles of any age and source are judged. */
const struct jl_interpreter jl_interpreters[JL_INTERPRETER_COUNT] = {
    {"CPython", NULL, SYMBOLS("_PyEval_EvalFrameDefault"),
     "CPython's frames are read from version 3.9 on, under the bpf and ptrace samplers, but not "
     "under perf alone. " WHICH_SAMPLER,
     "A perf.data lacks CPython's frames. Use 'jitlens record', or run Python 3.12 or later with "
     "-X perf."},
    {"V8", NULL, SYMBOLS("Builtins_InterpreterEntryTrampoline"),
     "This V8 could not be read. Start Node with --perf-prof --interpreted-frames-native-stack.",
     "A perf.data lacks V8's frames. Use 'jitlens record', or start Node with --perf-prof "
     "--interpreted-frames-native-stack."},
    {"Ruby", NULL, SYMBOLS("vm_exec_core", "vm_exec", "rb_vm_exec"),
     "Ruby's frames are read for CRuby 3.1 to 4.0, under the bpf and ptrace samplers, "
     "but not under perf alone. " WHICH_SAMPLER,
     "A perf.data lacks Ruby's frames. Use 'jitlens record'. From Ruby 3.3, --yjit-perf names the "
     "methods that YJIT compiles."},
    {"PHP", NULL, SYMBOLS("execute_ex", "zend_execute"),
     "PHP's frames are read for 8.0 to 8.5 unless it is thread-safe, under the bpf and ptrace "
     "samplers, but not under perf alone. " WHICH_SAMPLER,
     "A perf.data lacks PHP's frames. Use 'jitlens record'. If OPcache's JIT is on, -d "
     "opcache.jit_debug=48 names the functions that it compiles."},
    {"Perl", NULL, SYMBOLS("Perl_runops_standard", "Perl_runops_debug"),
     "jitlens does not read Perl's frames, and Perl has no switch that names them."},
    {"LuaJIT", "luajit", SYMBOLS("lua_call", "lua_pcall", "lua_cpcall", "lua_resume"),
     "LuaJIT's frames are read for version 2.1, under the bpf and ptrace samplers, but not under "
     "perf alone. " WHICH_SAMPLER,
     "A perf.data lacks LuaJIT's frames. Use 'jitlens record'. A build with -DLUAJIT_USE_PERFTOOLS "
     "names its traces."},
    {"Lua", NULL,
     SYMBOLS("luaV_execute", "lua_call", "lua_callk", "lua_pcall", "lua_pcallk", "lua_resume"),
     "jitlens does not read Lua's frames, and Lua has no switch that names them."},
};

enum {
    SCRIPT = UINT8_MAX /* in place of an interpreter's number */
};

static bool is_loop_of(const struct jl_interpreter *interpreter, const char *symbol,
                       const char *path)
{
    for (const char *const *known = interpreter->symbols; *known; known++)
        if (strcmp(*known, symbol) == 0)
            return !interpreter->binary || strstr(jl_base_name(path), interpreter->binary);
    return false;
}

uint8_t jl_interpreter_of(const struct jl_profile *profile, const struct jl_code *code)
{
    const char *path = jl_profile_text(profile, profile->modules.items[code->module].path);
    for (size_t i = 0; i < JL_INTERPRETER_COUNT; i++)
        if (is_loop_of(&jl_interpreters[i], jl_function_name(profile, code->function), path))
            return (uint8_t)(i + 1);
    return 0;
}

/* An interpreter's number, SCRIPT, or 0. */
static uint8_t role_of(const struct jl_profile *profile, const struct jl_code *code)
{
    if (code->flags & JL_CODE_UNNAMED)
        return 0;
    if (!profile->functions.items[code->function].module)
        return jl_tier_is_generated(code->tier) && code->tier != JL_TIER_STUB ? SCRIPT : 0;
    return jl_interpreter_of(profile, code);
}

uint8_t *jl_find_bare_interpreters(const struct jl_profile *profile)
{
    uint8_t *by_code = jl_must_alloc(profile->codes.count, 1);
    uint8_t *by_stack = jl_must_alloc(profile->stacks.count, 1);
    for (size_t code = 1; code < profile->codes.count; code++)
        by_code[code] = role_of(profile, &profile->codes.items[code]);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        uint8_t callers = by_stack[profile->stacks.items[stack].caller];
        uint8_t own = by_code[jl_stack_location(profile, stack)->code];
        by_stack[stack] = own && callers != SCRIPT ? own : callers;
    }
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++)
        if (by_stack[stack] == SCRIPT)
            by_stack[stack] = 0;
    free(by_code);
    return by_stack;
}
