/* Steps by the chain of frame records, for AArch64 code that tables and analysis cannot cross. */
#ifndef JL_ARCH_AARCH64_STEPS_FRAME_RECORDS_H
#define JL_ARCH_AARCH64_STEPS_FRAME_RECORDS_H

#include "arch/steps/steps.h"

enum jl_ending jl_arm_step_by_frame_record(struct jl_stepping *stepping, struct jl_walk *walk);

/*
 * /proc tells neither x29 nor x30 of a thread that sleeps. If its last function has saved neither,
 * this passes over that function's caller by the record at the bottom of its frame, and marks a
 * gap.
 */
bool jl_arm_step_without_link(struct jl_stepping *stepping, struct jl_walk *walk);

#endif
