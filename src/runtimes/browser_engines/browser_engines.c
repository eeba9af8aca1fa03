/* SpiderMonkey, of which only the spellings are known. */
#include "runtimes/name_parser.h"

static bool parse_name(const char *raw_name, struct jl_code_name *name)
{
    static const struct jl_tier_mark tiers[] = {{"Interpreter: ", JL_TIER_INTERPRETED},
                                                {"Baseline: ", JL_TIER_BASELINE},
                                                {"Ion: ", JL_TIER_OPTIMISED},
                                                {"IC: ", JL_TIER_STUB},
                                                {"BaselineIC: ", JL_TIER_STUB},
                                                {"IonIC: ", JL_TIER_STUB},
                                                {"Trampoline: ", JL_TIER_STUB},
                                                {"Wasm: ", JL_TIER_GENERATED},
                                                {NULL}};
    (void)raw_name;
    return jl_take_tier_prefix(name, tiers);
}

const struct jl_runtime jl_browser_engines_runtime = {
    .name = "SpiderMonkey",
    .keeps_frame_pointers = true,
    .binaries = (const char *const[]){"libxul.", "libmozjs", NULL},
    .switch_advice = "start it with IONPERF=func",
    .parse_name = parse_name,
};
