/* oneDNN's kernels. */
#include "runtimes/setup.h"

/* The bits are VTune, which is on by default, and the dump, which is not buffered. */
#define VTUNE_AND_DUMP "5"

/* The dump goes to JITDUMPDIR, which it shares with LLVM. */
static void switch_on(struct jl_setup *setup)
{
    if (jl_setup_default(setup, "DNNL_JIT_PROFILE", "ONEDNN_JIT_PROFILE", VTUNE_AND_DUMP) &&
        jl_setup_folder(setup))
        jl_setup_default(setup, "JITDUMPDIR", NULL, jl_setup_folder(setup));
}

const struct jl_runtime jl_onednn_runtime = {
    .name = "oneDNN",
    .binaries = (const char *const[]){"libdnnl.", "libmkldnn.", NULL},
    .switch_on = switch_on,
    .switch_advice = "start it with DNNL_JIT_PROFILE=6",
};
