/* The frame-pointer step, for x86-64 code whose bytes cannot be had. */
#ifndef JL_ARCH_X86_64_STEPS_FRAME_RECORDS_H
#define JL_ARCH_X86_64_STEPS_FRAME_RECORDS_H

#include "arch/steps/steps.h"

enum jl_ending jl_x86_step_by_frame_record(struct jl_stepping *stepping, struct jl_walk *walk);

#endif
