/* Walks 32-bit x86 programs by frame pointers, where their code shows that ebp is one. */
#ifndef JL_ARCH_X86_64_STEPS_I386_WALK_H
#define JL_ARCH_X86_64_STEPS_I386_WALK_H

#include "arch/steps/steps.h"

enum jl_ending jl_walk_i386(struct jl_stepping *stepping, struct jl_walk *walk,
                            const struct jl_walk_callbacks *callbacks);

/* Whether a pc is in a 32-bit binary, at a place where ebp is not known to be its frame's own. */
bool jl_i386_lacks_frame_record(struct jl_stepping *stepping, struct jl_pc pc);

#endif
