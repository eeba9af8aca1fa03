/* .NET */
#include <stdio.h>

#include "base/text.h"
#include "runtimes/dotnet/diagnostics.h"
#include "runtimes/dotnet/osr.h"
#include "runtimes/dotnet/reader.h"
#include "runtimes/dotnet/version.h"
#include "runtimes/name_parser.h"
#include "runtimes/own_file.h"
#include "runtimes/setup.h"

static void switch_on(struct jl_setup *setup)
{
    if (jl_setup_get(setup, "DOTNET_PerfMapEnabled") ||
        jl_setup_get(setup, "COMPlus_PerfMapEnabled"))
        return;
    struct jl_dotnet_version version = jl_dotnet_version_for_command(setup);
    if (jl_dotnet_is_readable(version))
        return;
    if (jl_dotnet_can_deadlock(version)) {
        char reason[128];
        snprintf(reason, sizeof reason, JL_DOTNET_DEADLOCK_FORMAT, version.major, version.minor,
                 version.patch);
        jl_setup_explain_omission(setup, reason);
        return;
    }
    jl_setup_set(setup, "DOTNET_PerfMapEnabled", "1");
    /*
     * With blocks of stubs in it, .NET 10's dump is malformed. 4 logs no stubs. An early release
     * that the command finds by a way of its own knows only 2, which logs no blocks: it is
     * logging a block that deadlocks.
     */
    jl_setup_default(setup, "DOTNET_PerfMapStubGranularity", "COMPlus_PerfMapStubGranularity", "6");
}

/* Up to .NET 8 a list of images comes with the map. */
static void tidy_up(struct jl_jit_file *dump, const struct jl_identity *identity)
{
    char name[32];
    snprintf(name, sizeof name, "perfinfo-%u.map", identity->own_pid);
    jl_own_file_remove_beside(dump, identity, name);
}

/* "RESULT [ASSEMBLY] TYPE::METHOD(PARAMETERS)[TIER]" */
static bool parse_name(const char *raw_name, struct jl_code_name *name)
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
    if (jl_starts_with(raw_name, "stub<") || jl_starts_with(raw_name, "stub ")) {
        name->tier = JL_TIER_STUB;
        return true;
    }
    const char *method = strstr(raw_name, "::");
    if (!method || !jl_take_tier_suffix(name, tiers))
        return false;
    for (const char *at = method; at > raw_name; at--) {
        if (at[-1] == ']' && at[0] == ' ') {
            name->function =
                (struct jl_span){at + 1, name->function.length - (size_t)(at + 1 - raw_name)};
            break;
        }
    }
    return true;
}

static const struct jl_idioms idioms = {
    .runtime_names = "System.*|Microsoft.*|Interop*",
    .runtime_paths = "dotnet|libcoreclr.so|libclrjit.so|libhost*.so|libSystem.*",
    .numbered_names = "[>c](__DisplayClass[0-9_]+.*b__[0-9_]+|[bd]__[0-9_]+)",
};

const struct jl_runtime jl_dotnet_runtime = {
    .name = ".NET",
    .idioms = &idioms,
    .keeps_frame_pointers = true,
    .binaries = (const char *const[]){"libcoreclr.", NULL},
    .switch_on = switch_on,
    .live_switch = &jl_dotnet_live_switch,
    .switch_advice =
        ".NET 10 is read from the live process, as its own user or as root, but not code that "
        "first ran just before its end; for other releases attach with -p, or start them with "
        "DOTNET_PerfMapEnabled=1",
    .writes_map = true,
    .writes_dump = true,
    .tidy_up = tidy_up,
    .parse_name = parse_name,
    .ops = &jl_dotnet_ops,
};
