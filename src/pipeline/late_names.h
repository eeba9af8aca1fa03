/*
 * Names can come after their samples: dumps are buffered, and some maps are written at exit. Such a
 * sample is saved with the names known so far, and looked at once more when no more can come.
 */
#ifndef JL_PIPELINE_LATE_NAMES_H
#define JL_PIPELINE_LATE_NAMES_H

#include "pipeline/names.h"

/* For the sample that is being added to the profile. */
void jl_late_names_note(struct jl_moment *moment, const struct jl_sample *sample,
                        const struct jl_naming *naming);

/* Settles the space's samples that its dumps have caught up with, and all from before a time. */
void jl_late_names_settle(struct jl_pipeline *pipeline, struct jl_space *space, uint64_t time);

/* Settles what can be, and what has waited too long, and forgets code that no sample can need. */
void jl_late_names_catch_up(struct jl_pipeline *pipeline);

#endif
