/* The JIT in PHP's OPcache. */
#include "runtimes/name_parser.h"
#include "runtimes/setup.h"
#include "support/must.h"

/* Bits 16 and 32 ask for the map and the dump. The user's own bits are kept. */
static const char settings[] = "opcache.jit_debug=${opcache.jit_debug}|48\n";

static void switch_on(struct jl_setup *setup)
{
    const char *own = jl_setup_get(setup, "PHP_INI_SCAN_DIR");
    char *folder = jl_setup_write_file(setup, "php", "jitlens.ini", settings);
    if (!folder)
        return;
    /* An empty entry stands for the folder that PHP was built to scan. */
    char *list = jl_must_format("%s%s%s", own ? own : "", own && !*own ? "" : ":", folder);
    jl_setup_set(setup, "PHP_INI_SCAN_DIR", list);
    free(list);
    free(folder);
}

/* "JIT$FUNCTION", "JIT$$STUB" or "TRACE-NUMBER$FUNCTION$LINE" */
static bool parse_name(const char *raw_name, struct jl_code_name *name)
{
    static const struct jl_tier_mark kinds[] = {{"JIT$$", JL_TIER_STUB},
                                                {"JIT$", JL_TIER_OPTIMISED},
                                                {"TRACE-", JL_TIER_OPTIMISED},
                                                {NULL}};
    const char *dollar = strchr(raw_name, '$');
    if (!dollar || !jl_take_tier_prefix(name, kinds))
        return false;
    uint32_t line;
    if (raw_name[0] == 'T') {
        name->function = jl_span_of(dollar + 1);
        jl_take_trailing_number(&name->function, '$', &line);
    }
    return true;
}

const struct jl_runtime jl_php_runtime = {
    .name = "PHP",
    .binaries = (const char *const[]){"opcache.", "php", "libphp", NULL},
    .switch_on = switch_on,
    .switch_advice = "start it with -d opcache.jit_debug=48",
    .own_switches = (const char *const[]){"opcache.jit_debug", NULL},
    .writes_map = true,
    .writes_dump = true,
    .parse_name = parse_name,
};
