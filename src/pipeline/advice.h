/* Tells the user why generated code has no name, and what would give it one. */
#ifndef JL_PIPELINE_ADVICE_H
#define JL_PIPELINE_ADVICE_H

#include "pipeline/state.h"

/* For when the space's samples have all the names that they will get. */
void jl_advise_on_names(struct jl_pipeline *pipeline, const struct jl_space *space);

#endif
