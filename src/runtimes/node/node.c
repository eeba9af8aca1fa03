/* Node, Deno and other users of V8. They need no switch: all is read from their memory. */
#include "runtimes/node/frames.h"
#include "runtimes/node/layout.h"
#include "runtimes/node/names.h"

const struct jl_runtime jl_node_runtime = {
    .name = "Node",
    .keeps_frame_pointers = true,
    .binaries = (const char *const[]){"node", "libnode.", "deno", NULL},
    .switch_advice =
        "names are read from the running process, so record it with jitlens itself, as "
        "its own user or as root; or else start it with " JL_V8_SWITCHES,
    .parse_name = jl_v8_parse_name,
    .tier_of_symbol = jl_v8_tier_of_symbol,
    .ops = &jl_v8_ops,
};
