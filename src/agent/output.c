#include "agent/output.h"

const struct jl_named_output jl_outputs[JL_PUBLIC_SLOTS] = {
    [JL_SLOT_PERFMAP].name = "perfmap",
#ifndef JITLENS_NO_PERFMAP
    [JL_SLOT_PERFMAP].output = &jl_perfmap_output,
#endif
    [JL_SLOT_JITDUMP].name = "jitdump",
#ifndef JITLENS_NO_JITDUMP
    [JL_SLOT_JITDUMP].output = &jl_jitdump_output,
#endif
    [JL_SLOT_VTUNE].name = "vtune",
#ifndef JITLENS_NO_VTUNE
    [JL_SLOT_VTUNE].output = &jl_vtune_output,
#endif
    [JL_SLOT_GDB].name = "gdb",
#ifndef JITLENS_NO_GDB
    [JL_SLOT_GDB].output = &jl_gdb_output,
#endif
};
