/* Finds the function around AArch64 code that has no bounds, by the prologues on either side. */
#ifndef JL_ARCH_AARCH64_ANALYSIS_ENTRIES_H
#define JL_ARCH_AARCH64_ANALYSIS_ENTRIES_H

#include "arch/analysis/decoder.h"

/* The bounds may hold functions with no prologue too. False if none is found within the limits. */
bool jl_arm_find_function(struct jl_decoder *decoder, uint64_t address, struct jl_range limits,
                          struct jl_range *bounds);

/* How far below the CFA a function keeps its frame record while it calls; 0 if it has none. */
int32_t jl_arm_record_depth(struct jl_decoder *decoder, struct jl_range function);

#endif
