/* Keeps a process's live memory from being that of the program which it has since exec'd. */
#ifndef JL_PIPELINE_MEMORY_CLAIM_H
#define JL_PIPELINE_MEMORY_CLAIM_H

#include "pipeline/state.h"

/* Call before anything is read for a sample. The check is made when the memory is first needed. */
void jl_claim_live_memory(const struct jl_moment *moment);

#endif
