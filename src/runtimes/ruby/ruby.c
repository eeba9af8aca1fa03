/* CRuby. Its frames are read from memory, whether they are interpreted or compiled. */
#include "runtimes/ruby/idioms.h"
#include "runtimes/ruby/reader.h"
#include "runtimes/runtime.h"
#include "symbols/image.h"

static bool is_program(const struct jl_image *program)
{
    return jl_image_defines(program, "ruby_init");
}

const struct jl_runtime jl_ruby_runtime = {
    .name = "Ruby",
    .idioms = &jl_ruby_idioms,
    .binaries = (const char *const[]){"libruby", NULL},
    .needs_heap = true,
    .is_program = is_program,
    .ops = &jl_ruby_ops,
};
