/* Works out a frame's rule by following x86-64 code from a pc to a return. */
#ifndef JL_ARCH_X86_64_ANALYSIS_FORWARD_H
#define JL_ARCH_X86_64_ANALYSIS_FORWARD_H

#include "unwind/code_source.h"

/*
 * Right in prologues and epilogues too. False if no path returns, or if paths disagree. Nothing is
 * kept between calls, and one takes some microseconds, so keep the result by pc.
 */
bool jl_analyse_forward(const struct jl_code_source *source, struct jl_pc pc, struct jl_rule *rule);

#endif
