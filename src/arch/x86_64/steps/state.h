/* What has been worked out about the x86-64 and i386 code of one address space. */
#ifndef JL_ARCH_X86_64_STEPS_STATE_H
#define JL_ARCH_X86_64_STEPS_STATE_H

#include "arch/steps/steps.h"
#include "arch/x86_64/analysis/analyser.h"

/* Made on first use, and given its share of work once for each sample that asks for it. */
struct jl_analyser *jl_x86_analyser(struct jl_stepping *stepping);
struct jl_map *jl_i386_frame_cache(struct jl_stepping *stepping);

void jl_x86_forget(struct jl_stepping *stepping);
void jl_x86_destroy(struct jl_stepping *stepping);

#endif
