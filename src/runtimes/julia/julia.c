/* Julia. It needs no switch: the objects that its JIT made are read from its memory. */
#include "runtimes/julia/frames.h"
#include "runtimes/julia/names.h"
#include "runtimes/name_parser.h"

static enum jl_tier tier_of_symbol(const char *symbol)
{
    struct jl_code_name name;
    if (symbol[0] != 'j')
        return JL_TIER_NATIVE;
    name.function = jl_span_of(symbol);
    return jl_julia_parse_name(symbol, &name) ? name.tier : JL_TIER_NATIVE;
}

static const struct jl_idioms idioms = {
    .numbered_names = "#([0-9]+)$",
};

const struct jl_runtime jl_julia_runtime = {
    .name = "Julia",
    .idioms = &idioms,
    .binaries = (const char *const[]){"libjulia-codegen.", NULL},
    .keeps_frame_pointers = true,
    .switch_advice = JL_ADVICE_TO_READ("ENABLE_JITPROFILING=1"),
    .parse_name = jl_julia_parse_name,
    .tier_of_symbol = tier_of_symbol,
    .ops = &jl_julia_ops,
};
