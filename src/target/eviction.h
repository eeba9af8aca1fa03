/* Keeps what is known of generated code in step with the code that is alive, in an endless run. */
#ifndef JL_TARGET_EVICTION_H
#define JL_TARGET_EVICTION_H

#include "target/generated.h"
#include "target/mappings.h"

/*
 * Forgets code that was dead by that time, and whatever can be read from a dump again. In files
 * that are ours, it frees the disk space of all but the records of the code that is left.
 */
void jl_generated_evict(struct jl_generated *generated, const struct jl_mappings *executable,
                        uint64_t time);

#endif
