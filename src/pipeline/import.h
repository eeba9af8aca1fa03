/* A perf.data through the pipeline. */
#ifndef JL_PIPELINE_IMPORT_H
#define JL_PIPELINE_IMPORT_H

#include "pipeline/pipeline.h"

/* Prints what it has to warn of. options may be NULL. Returns NULL on failure. */
struct jl_profile *jl_import_profile(const char *path, const struct jl_pipeline_options *options,
                                     struct jl_error *error);

#endif
