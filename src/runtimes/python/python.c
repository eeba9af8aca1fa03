/* CPython. Its frames are read from memory; a perf map is for imports, and comes from -X perf. */
#include "base/text.h"
#include "runtimes/name_parser.h"
#include "runtimes/python/idioms.h"
#include "runtimes/python/reader.h"
#include "symbols/image.h"

static bool is_program(const struct jl_image *program)
{
    return jl_image_defines(program, "_PyRuntime");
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
    .idioms = &jl_python_idioms,
    .binaries = (const char *const[]){"python3", "libpython3", NULL},
    .needs_heap = true,
    .parse_name = parse_name,
    .tier_of_symbol = tier_of_symbol,
    .is_program = is_program,
    .ops = &jl_python_ops,
};
