/* Keeps a process's live memory from being that of the program which it has since exec'd. */
#ifndef JL_TARGET_MEMORY_CLAIM_H
#define JL_TARGET_MEMORY_CLAIM_H

#include "target/address_space.h"

/* Call before anything is read for a sample. The check is made when the memory is first needed. */
void jl_claim_live_memory(struct jl_address_space *space, uint32_t tid, uint64_t time);

#endif
