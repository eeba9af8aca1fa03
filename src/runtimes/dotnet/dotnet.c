/* .NET */
#include "base/text.h"
#include "runtimes/dotnet/diagnostics.h"
#include "runtimes/dotnet/replacement.h"
#include "runtimes/setup.h"

static void switch_on(struct jl_setup *setup)
{
    /* With stubs in it, .NET 10's dump is malformed from the second record on. */
    if (jl_setup_default(setup, "DOTNET_PerfMapEnabled", "COMPlus_PerfMapEnabled", "1"))
        jl_setup_default(setup, "DOTNET_PerfMapStubGranularity", "COMPlus_PerfMapStubGranularity",
                         "4");
}

/* "RESULT [ASSEMBLY] TYPE::METHOD(PARAMETERS)[TIER]" */
static bool parse_name(const char *spelling, struct jl_code_name *name)
{
    static const struct jl_tier_mark tiers[] = {{"[MinOptJitted]", JL_TIER_BASELINE},
                                                {"[QuickJitted]", JL_TIER_BASELINE},
                                                {"[Tier0]", JL_TIER_BASELINE},
                                                {"[InstrumentedTier]", JL_TIER_BASELINE},
                                                {"[PreJIT]", JL_TIER_BASELINE},
                                                {"[PreJit-cold]", JL_TIER_BASELINE},
                                                {"[Optimized]", JL_TIER_OPTIMISED},
                                                {"[OptimizedTier1]", JL_TIER_OPTIMISED},
                                                {JL_DOTNET_OSR_TIER, JL_TIER_OPTIMISED},
                                                {"[InstrumentedTierOptimized]", JL_TIER_OPTIMISED},
                                                {NULL}};
    if (jl_starts_with(spelling, "stub<") || jl_starts_with(spelling, "stub ")) {
        name->tier = JL_TIER_STUB;
        return true;
    }
    const char *method = strstr(spelling, "::");
    if (!method || !jl_take_tier_suffix(name, tiers))
        return false;
    for (const char *at = method; at > spelling; at--) {
        if (at[-1] == ']' && at[0] == ' ') {
            name->function =
                (struct jl_span){at + 1, name->function.length - (size_t)(at + 1 - spelling)};
            break;
        }
    }
    return true;
}

const struct jl_runtime jl_dotnet_runtime = {
    .name = ".NET",
    .keeps_frame_pointers = true,
    .binaries = (const char *const[]){"libcoreclr.", NULL},
    .switch_on = switch_on,
    .live_switch = &jl_dotnet_live_switch,
    .switch_advice = "attach with -p, or start it with DOTNET_PerfMapEnabled=1",
    .writes_map = true,
    .writes_dump = true,
    .parse_name = parse_name,
    .frames = &jl_dotnet_frames,
};
