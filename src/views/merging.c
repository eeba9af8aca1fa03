#include "views/merging.h"

#include "base/text.h"
#include "profile/calls.h"
#include "support/must.h"
#include "views/filter.h"

/* A made-up name holds an address, which means nothing in another run. */
static uint32_t lasting_function(struct jl_profile *profile, const struct jl_code *code)
{
    const char *path = jl_profile_text(profile, profile->modules.items[code->module].path);
    char *name = jl_tier_is_generated(code->tier) ? jl_must_strdup("[unnamed generated code]")
                 : *path ? jl_must_format("[unnamed in %s]", jl_base_name(path))
                         : jl_must_strdup("[unnamed]");
    struct jl_function function = {jl_profile_string(profile, name),
                                   .module = profile->functions.items[code->function].module};
    free(name);
    return jl_profile_function(profile, function);
}

static void keep_what_is_common(struct jl_function *merged, struct jl_function function)
{
    if (!merged->name)
        *merged = function;
    merged->file = merged->file == function.file ? merged->file : 0;
    merged->line = merged->line == function.line && merged->file ? merged->line : 0;
    merged->module = function.module ? merged->module : 0; /* a guest function must have none */
}

void jl_merge_functions_by_name(struct jl_profile *profile)
{
    for (size_t i = 1; i < profile->codes.count; i++) {
        struct jl_code *code = &profile->codes.items[i];
        if (code->flags & JL_CODE_UNNAMED)
            code->function = lasting_function(profile, code);
    }
    size_t count = profile->functions.count;
    bool *is_sampled = jl_sampled_functions(profile);
    struct jl_function *by_name = jl_must_alloc(profile->strings.count, sizeof *by_name);
    uint32_t *new_rows = jl_must_alloc(count, sizeof *new_rows);
    for (size_t row = 1; row < count; row++) {
        struct jl_function function = profile->functions.items[row];
        if (is_sampled[row])
            keep_what_is_common(&by_name[function.name], function);
    }
    for (size_t row = 1; row < count; row++) {
        if (is_sampled[row])
            new_rows[row] =
                jl_profile_function(profile, by_name[profile->functions.items[row].name]);
    }
    jl_replace_functions(profile, new_rows);
    free(new_rows);
    free(by_name);
    free(is_sampled);
}

void jl_replace_functions(struct jl_profile *profile, const uint32_t *new_rows)
{
    JL_MUST(!profile->failed);
    for (size_t i = 1; i < profile->codes.count; i++) {
        uint32_t *function = &profile->codes.items[i].function;
        *function = new_rows[*function] ? new_rows[*function] : *function;
    }
    for (size_t i = 1; i < profile->inlines.count; i++) {
        uint32_t *function = &profile->inlines.items[i].function;
        *function = new_rows[*function] ? new_rows[*function] : *function;
    }
}
