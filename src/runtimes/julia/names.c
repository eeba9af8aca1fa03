#include "runtimes/julia/names.h"

#include "runtimes/name_parser.h"

/*
 * "KIND_FUNCTION_NUMBER", where the number differs from run to run. An image's copy for another CPU
 * adds ".NUMBER". A wrapper keeps its kind, which tells it from the function that it calls.
 */
bool jl_julia_parse_name(const char *raw_name, struct jl_code_name *name)
{
    static const struct jl_tier_mark kinds[] = {{"julia_", JL_TIER_OPTIMISED},
                                                {"japi1_", JL_TIER_OPTIMISED},
                                                {"japi3_", JL_TIER_OPTIMISED},
                                                {"jfptr_", JL_TIER_STUB},
                                                {"jlcapi_", JL_TIER_STUB},
                                                {"jlplt_", JL_TIER_STUB},
                                                {NULL}};
    uint32_t number;
    jl_take_trailing_number(&name->function, '.', &number);
    if (!jl_take_trailing_number(&name->function, '_', &number))
        return false;
    size_t length = name->function.length;
    if (!jl_take_tier_prefix(name, kinds))
        return false;
    if (name->tier == JL_TIER_STUB)
        name->function = (struct jl_span){raw_name, length};
    return name->function.length > 0;
}
