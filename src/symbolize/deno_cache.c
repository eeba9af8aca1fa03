#include "symbolize/deno_cache.h"

#include "base/text.h"
#include "support/must.h"
#include "support/proc_files.h"
#include "target/binary.h"

/* The program's binary is freed once nothing maps it, so it is reached through a mapping. */
static bool is_deno(const struct jl_mappings *mappings)
{
    for (size_t i = 0; i < mappings->sorted.count; i++) {
        const struct jl_binary *binary = mappings->sorted.items[i].binary;
        if (binary && binary == mappings->program)
            return jl_starts_with(jl_base_name(binary->path), "deno");
    }
    return false;
}

bool jl_is_translated_by_deno(const struct jl_address_space *space, const char *script)
{
    static const char *const endings[] = {".ts", ".tsx", ".mts", ".cts", ".jsx"};
    for (size_t i = 0; script && i < JL_COUNT_OF(endings); i++) {
        if (jl_ends_with(script, endings[i]))
            return is_deno(&space->mappings);
    }
    return false;
}

char *jl_deno_cached_path(const struct jl_address_space *space, const char *path)
{
    static const struct {
        const char *variable, *below;
    } folders[] = {{"DENO_DIR=", ""}, {"XDG_CACHE_HOME=", "/deno"}, {"HOME=", "/.cache/deno"}};
    size_t size;
    char *cached = NULL;
    char *environment = space->host->is_live && path[0] == '/'
                            ? jl_read_proc_file(jl_space_identity(space)->pid, "environ", &size)
                            : NULL;
    for (size_t i = 0; environment && !cached && i < JL_COUNT_OF(folders); i++) {
        for (const char *at = environment; !cached && at < environment + size;
             at += strlen(at) + 1) {
            if (jl_starts_with(at, folders[i].variable))
                cached = jl_must_format("%s%s/gen/file%s.js", at + strlen(folders[i].variable),
                                        folders[i].below, path);
        }
    }
    free(environment);
    return cached;
}
