#include "views/drift.h"

#include "base/text.h"
#include "profile/calls.h"
#include "support/must.h"

bool jl_has_traced_threads(const struct jl_profile *profile)
{
    const char *sampler = jl_profile_text(profile, profile->facts.sampler);
    return strcmp(sampler, "ptrace") == 0 || strcmp(sampler, JL_PERF_WITH_PTRACE) == 0;
}

static uint64_t key_of(const char *name)
{
    return jl_hash_bytes(name, strlen(name)) | 1;
}

static bool is_in_system_library(const struct jl_profile *profile, const struct jl_code *code)
{
    static const char *const prefixes[] = {"[vdso]",     "libc.so",  "libc-2.",
                                           "libpthread", "ld-linux", "ld-musl"};
    const char *path = jl_profile_text(profile, profile->modules.items[code->module].path);
    for (size_t i = 0; i < JL_COUNT_OF(prefixes); i++)
        if (jl_starts_with(jl_base_name(path), prefixes[i]))
            return true;
    return false;
}

/* The C library's hottest functions make no calls. */
static bool is_string_routine(const char *name)
{
    name += strspn(name, "_");
    return jl_starts_with(name, "mem") || jl_starts_with(name, "str");
}

static void add_innermost_function(const struct jl_profile *profile, uint32_t stack,
                                   struct jl_map *callers)
{
    const struct jl_location *location =
        &profile->locations.items[profile->stacks.items[stack].location];
    uint32_t function =
        location->inline_count
            ? profile->inlines.items[location->first_inline + location->inline_count - 1].function
            : jl_stack_code(profile, stack)->function;
    JL_MUST(jl_map_put(callers, key_of(jl_function_name(profile, function)), true));
}

void jl_find_system_callers(const struct jl_profile *profile, struct jl_map *callers)
{
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const struct jl_code *code = jl_stack_code(profile, stack);
        const char *name = jl_function_name(profile, code->function);
        uint32_t caller = profile->stacks.items[stack].caller;
        /* Such as the kernel's entry_SYSCALL_64, and Go's Syscall6. */
        bool is_named_so = strcasestr(name, "syscall") != NULL;
        if (code->tier == JL_TIER_KERNEL) {
            if (is_named_so && caller)
                add_innermost_function(profile, caller, callers);
        } else if (is_named_so ||
                   (is_in_system_library(profile, code) && !is_string_routine(name))) {
            add_innermost_function(profile, stack, callers);
        }
    }
}

bool jl_is_system_caller(const struct jl_map *callers, const char *name)
{
    return jl_map_get(callers, key_of(name));
}
