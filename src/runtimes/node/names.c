#include "runtimes/node/names.h"

#include "base/text.h"
#include "runtimes/name_parser.h"

static enum jl_tier tier_of_builtin(const char *name)
{
    return jl_starts_with(name, "Interpreter") ? JL_TIER_INTERPRETED : JL_TIER_STUB;
}

static bool is_bytecode_handler(const char *name)
{
    return jl_ends_with(name, "Handler") && !strstr(name, "IC_");
}

enum jl_tier jl_v8_tier_of_symbol(const char *symbol)
{
    static const char prefix[] = "Builtins_";
    if (!jl_starts_with(symbol, prefix))
        return JL_TIER_NATIVE;
    return is_bytecode_handler(symbol) ? JL_TIER_INTERPRETED
                                       : tier_of_builtin(symbol + strlen(prefix));
}

enum jl_v8_role jl_v8_role_of(const char *name)
{
    static const struct {
        const char *start;
        enum jl_v8_role role;
    } roles[] = {
        {"InterpreterEntryTrampoline", JL_V8_INTERPRETER},
        {"InterpreterEnterAt", JL_V8_INTERPRETER_RESUME},
        {"BaselineOrInterpreterEnterAt", JL_V8_INTERPRETER_RESUME},
        {"DeoptimizationEntry", JL_V8_DEOPTIMISER},
        {"BaselineOutOfLinePrologueDeopt", JL_V8_OTHER_BUILTIN},
        {"BaselineOutOfLinePrologue", JL_V8_CALLS_FROM_A_FRAME},
        {"CEntry", JL_V8_CALLS_FROM_A_FRAME},
        {"WasmCompileLazy", JL_V8_CALLS_FROM_A_FRAME},
    };
    if (name && jl_starts_with(name, "BytecodeHandler:"))
        return JL_V8_BYTECODE_HANDLER;
    if (!name || !(jl_starts_with(name, "Builtins_") || jl_starts_with(name, "Builtin:")))
        return JL_V8_NO_BUILTIN;
    const char *own = strpbrk(name, "_:") + 1;
    for (size_t i = 0; i < JL_COUNT_OF(roles); i++) {
        if (jl_starts_with(own, roles[i].start))
            return roles[i].role;
    }
    if (strstr(own, "Wasm") || (jl_starts_with(own, "JS") && jl_ends_with(own, "Entry")))
        return JL_V8_SAVES_REGISTERS;
    return is_bytecode_handler(own) ? JL_V8_BYTECODE_HANDLER : JL_V8_OTHER_BUILTIN;
}

/* "NAME FILE:LINE:COLUMN", where either may hold spaces and the name may be empty. */
static void split_off_place(struct jl_code_name *name)
{
    static const char *const file_starts[] = {" /", " file:", " node:", " http", " ./"};
    struct jl_span whole = name->function;
    uint32_t column;
    if (!jl_take_trailing_number(&whole, ':', &column))
        return;
    if (!jl_take_trailing_number(&whole, ':', &name->line))
        name->line = column;
    const char *space = NULL;
    for (size_t i = 0; i < JL_COUNT_OF(file_starts); i++) {
        const char *found =
            memmem(whole.text, whole.length, file_starts[i], strlen(file_starts[i]));
        space = found && (!space || found < space) ? found : space;
    }
    space = space ? space : memrchr(whole.text, ' ', whole.length);
    name->function.length = space ? (size_t)(space - whole.text) : whole.length;
    if (space)
        name->file = (struct jl_span){space + 1, whole.length - name->function.length - 1};
}

bool jl_v8_parse_name(const char *raw_name, struct jl_code_name *name)
{
    static const struct jl_tier_mark function_kinds[] = {
        {"JS:", JL_TIER_GENERATED},
        {"LazyCompile:", JL_TIER_GENERATED},
        {"Function:", JL_TIER_GENERATED},
        {"Script:", JL_TIER_GENERATED},
        {"Eval:", JL_TIER_GENERATED},
        {"InterpretedFunction:", JL_TIER_INTERPRETED},
        {NULL}};
    static const struct jl_tier_mark script_tiers[] = {{"~", JL_TIER_INTERPRETED},
                                                       {"^", JL_TIER_BASELINE},
                                                       {"+'", JL_TIER_OPTIMISED},
                                                       {"*'", JL_TIER_OPTIMISED},
                                                       {"+", JL_TIER_OPTIMISED},
                                                       {"*", JL_TIER_OPTIMISED},
                                                       {NULL}};
    static const struct jl_tier_mark wasm_tiers[] = {
        {"-liftoff", JL_TIER_BASELINE}, {"-turbofan", JL_TIER_OPTIMISED}, {NULL}};
    static const struct jl_tier_mark other_kinds[] = {{"BytecodeHandler:", JL_TIER_INTERPRETED},
                                                      {"Builtin:Interpreter", JL_TIER_INTERPRETED},
                                                      {"Builtin:", JL_TIER_STUB},
                                                      {"Stub:", JL_TIER_STUB},
                                                      {"Handler:", JL_TIER_STUB},
                                                      {"RegExp:", JL_TIER_GENERATED},
                                                      {NULL}};

    if (jl_take_tier_prefix(name, other_kinds)) {
        name->function = jl_span_of(raw_name);
        return true;
    }
    if (!jl_take_tier_prefix(name, function_kinds))
        return false;
    uint32_t wasm_index;
    if (jl_take_tier_suffix(name, wasm_tiers)) {
        jl_take_trailing_number(&name->function, '-', &wasm_index);
    } else if (jl_starts_with(name->function.text, "js-to-wasm") ||
               jl_starts_with(name->function.text, "wasm-to-")) {
        name->tier = JL_TIER_STUB;
    } else {
        jl_take_tier_prefix(name, script_tiers);
        split_off_place(name);
        /* For Sparkplug's code V8 writes the bytecode's table, whose offsets are in the bytecode.
         */
        name->has_false_lines = name->tier == JL_TIER_BASELINE;
    }
    return true;
}
