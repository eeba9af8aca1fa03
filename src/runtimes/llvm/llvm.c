/* LLVM's JITs, and Julia, which is built on them. */
#include "runtimes/setup.h"

static void switch_on(struct jl_setup *setup)
{
    if (!jl_setup_default(setup, "ENABLE_JITPROFILING", NULL, "1"))
        return;
    if (jl_setup_folder(setup))
        jl_setup_default(setup, "JITDUMPDIR", NULL, jl_setup_folder(setup));
}

const struct jl_runtime jl_llvm_runtime = {
    .name = "LLVM/Julia",
    .binaries = (const char *const[]){"lli", "libjulia", "libLLVM", NULL},
    .switch_on = switch_on,
    .switch_advice = "set ENABLE_JITPROFILING=1 for Julia, or register LLVM's perf listener",
};
