/* Node, Deno and other users of V8. They need no switch: all is read from their memory. */
#include "runtimes/node/frames.h"
#include "runtimes/node/idioms.h"
#include "runtimes/node/layout.h"
#include "runtimes/node/names.h"
#include "symbols/image.h"

static bool is_deno(const struct jl_image *program)
{
    struct jl_load_segment load;
    struct jl_piece segment;
    for (size_t i = 0; jl_image_load_segment(program, i, &load); i++) {
        if (!load.is_code && jl_image_segment_at(program, load.address, &segment) &&
            memmem(segment.bytes, segment.size, JL_V8_DENO_MARK, sizeof JL_V8_DENO_MARK))
            return true;
    }
    return false;
}

/* A script can be packed with either into a program of its own. */
static bool is_program(const struct jl_image *program)
{
    return jl_image_defines(program, "napi_create_function") &&
           (jl_image_defines(program, JL_V8_MAJOR_SYMBOL) || is_deno(program));
}

const struct jl_runtime jl_node_runtime = {
    .name = "Node",
    .idioms = &jl_node_idioms,
    .keeps_frame_pointers = true,
    .binaries = (const char *const[]){"node", "libnode.", "deno", NULL},
    .switch_advice = JL_ADVICE_TO_READ(JL_V8_SWITCHES),
    .embedder = &(const struct jl_embedder){"Deno", JL_ADVICE_TO_READ(JL_DENO_SWITCHES), is_deno},
    .is_program = is_program,
    .parse_name = jl_v8_parse_name,
    .tier_of_symbol = jl_v8_tier_of_symbol,
    .ops = &jl_v8_ops,
};
