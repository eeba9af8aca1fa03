/* CPython from 3.12, which calls each Python function through a named trampoline. */
#include "base/text.h"
#include "runtimes/name_parser.h"
#include "runtimes/setup.h"

/* Its dump is buffered and shuts out the map, so the map it is. Older versions ignore the variable.
 */
static void switch_on(struct jl_setup *setup)
{
    jl_setup_default(setup, "PYTHONPERFSUPPORT", "PYTHON_PERF_JIT_SUPPORT", "1");
}

/* "py::QUALIFIED_NAME:FILE" */
static bool parse_name(const char *raw_name, struct jl_code_name *name)
{
    (void)raw_name;
    if (!jl_take_tier_prefix(name,
                             (const struct jl_tier_mark[]){{"py::", JL_TIER_INTERPRETED}, {NULL}}))
        return false;
    const char *colon = strchr(name->function.text, ':');
    if (colon) {
        name->function.length = (size_t)(colon - name->function.text);
        name->file = jl_span_of(colon + 1);
    }
    return true;
}

static enum jl_tier tier_of_symbol(const char *symbol)
{
    return jl_starts_with(symbol, "_PyEval_EvalFrameDefault") ? JL_TIER_INTERPRETED
                                                              : JL_TIER_NATIVE;
}

const struct jl_runtime jl_python_runtime = {
    .name = "CPython",
    .binaries = (const char *const[]){"python3", "libpython3", NULL},
    .needs_heap = true,
    .switch_on = switch_on,
    .switch_advice = "use 3.12 or later, started with PYTHONPERFSUPPORT=1 or -X perf",
    .hides_functions = true,
    .own_switches = (const char *const[]){"-Xperf", "-X perf", NULL},
    .writes_map = true,
    .parse_name = parse_name,
    .tier_of_symbol = tier_of_symbol,
};
