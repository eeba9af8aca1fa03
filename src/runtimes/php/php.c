/* PHP. Its frames are read from memory; a perf map is for imports, and comes from its JIT. */
#include "runtimes/name_parser.h"
#include "runtimes/php/reader.h"
#include "symbols/image.h"

static bool is_program(const struct jl_image *program)
{
    return jl_image_defines(program, "zend_execute_ex");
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

static const struct jl_idioms idioms = {
    .runtime_paths = "php|php[0-9].[0-9]|php-fpm*|libphp*|opcache.so",
    .package_paths = "*/vendor/*",
};

const struct jl_runtime jl_php_runtime = {
    .name = "PHP",
    .idioms = &idioms,
    .binaries = (const char *const[]){"opcache.", "php", "libphp", NULL},
    .needs_heap = true,
    .switch_advice = JL_ADVICE_TO_READ("-d opcache.jit_debug=48"),
    .parse_name = parse_name,
    .is_program = is_program,
    .ops = &jl_php_ops,
};
