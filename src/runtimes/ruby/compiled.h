/* Lines in compiled code, which saves its pc only before calls that may look at it. */
#ifndef JL_RUNTIMES_RUBY_COMPILED_H
#define JL_RUNTIMES_RUBY_COMPILED_H

#include "runtimes/ruby/frames.h"

/* Sets the line of the first frame, which is a Ruby frame that runs at a native pc. */
void jl_ruby_place_in_compiled(struct jl_ruby_vm *vm, struct jl_ruby_frames *frames,
                               struct jl_pc pc);

#endif
