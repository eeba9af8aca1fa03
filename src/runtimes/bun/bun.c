/* Bun, which has JavaScriptCore linked into it. */
#include <string.h>

#include "runtimes/javascriptcore/frames.h"
#include "runtimes/runtime.h"
#include "symbols/image.h"

enum {
    MAX_DYNAMIC_TABLES_SIZE = 256 << 10
};

/* A script can be packed with Bun into a program of any name. Its symbols' version tells. */
static bool is_program(const struct jl_image *program)
{
    static const char version[] = "\0BUN_1.";
    struct jl_load_segment load;
    struct jl_piece segment;
    return jl_image_defines(program, "napi_create_function") &&
           jl_image_load_segment(program, 0, &load) &&
           jl_image_segment_at(program, load.address, &segment) &&
           memmem(segment.bytes, JL_MIN(segment.size, MAX_DYNAMIC_TABLES_SIZE), version,
                  sizeof version - 1);
}

const struct jl_runtime jl_bun_runtime = {
    .name = "Bun",
    .keeps_frame_pointers = true,
    .needs_heap = true, /* its own outer frames are larger than the perf sampler's copy */
    .switch_advice = JL_ADVICE_TO_READ("BUN_JSC_useJITDump=1"),
    .is_program = is_program,
    .ops = &jl_jsc_ops,
};
