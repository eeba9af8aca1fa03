/*
 * Code that is replaced every few milliseconds shows that only after several reads. The samples
 * that were walked meanwhile may have run other code, so their callers are taken back.
 */
#ifndef JL_PIPELINE_RETRACTION_H
#define JL_PIPELINE_RETRACTION_H

#include "pipeline/state.h"

/* Call after each walk. It changes only samples that have not been saved. */
void jl_retract_callers(struct jl_moment *moment);

#endif
