#include "symbolize/raw_names.h"

#include <stdio.h>

#include "base/text.h"
#include "runtimes/table.h"
#include "support/must.h"
#include "symbols/demangle.h"
#include "symbols/numba_names.h"

uint32_t jl_generated_module(struct jl_profile *profile, uint32_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "[jit %u]", pid);
    return jl_profile_module(profile, (struct jl_module){.path = jl_profile_string(profile, path),
                                                         .kind = JL_MODULE_GENERATED});
}

uint32_t jl_anonymous_name(struct jl_profile *profile, struct jl_function function)
{
    char *text = jl_must_format(
        "(anonymous) %s:%u", jl_base_name(jl_profile_text(profile, function.file)), function.line);
    uint32_t name = jl_profile_string(profile, function.file ? text : "(anonymous)");
    free(text);
    return name;
}

void jl_name_generated_code(struct jl_profile *profile, const char *raw_name, struct jl_code *code)
{
    struct jl_arena scratch = {0};
    bool is_mangled = jl_starts_with(raw_name, "_Z") || jl_starts_with(raw_name, "_R") ||
                      jl_starts_with(raw_name, JL_NUMBA_CALLBACK_PREFIX);
    const char *demangled = is_mangled ? jl_readable_name(&scratch, raw_name, "") : NULL;
    struct jl_code_name name = jl_parse_code_name(demangled ? demangled : raw_name);
    struct jl_function function = {
        .name = jl_profile_substring(profile, name.function.text, name.function.length),
        .line = name.line};
    function.file = jl_profile_substring(profile, name.file.text, name.file.length);
    if (!function.name)
        function.name = jl_anonymous_name(profile, function);
    code->function = jl_profile_function(profile, function);
    code->spelling = jl_profile_string(profile, raw_name);
    if (code->spelling == function.name)
        code->spelling = 0;
    code->tier = (uint8_t)name.tier;
    jl_arena_deinit(&scratch);
}
