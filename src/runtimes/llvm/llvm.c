/* LLVM's JITs. */
#include "runtimes/setup.h"

static void switch_on(struct jl_setup *setup)
{
    if (jl_setup_folder(setup))
        jl_setup_default(setup, "JITDUMPDIR", NULL, jl_setup_folder(setup));
}

const struct jl_runtime jl_llvm_runtime = {
    .name = "LLVM",
    .binaries = (const char *const[]){"lli", "libLLVM", NULL},
    .switch_on = switch_on,
    .switch_advice = "register its GDB listener or its perf listener",
};
