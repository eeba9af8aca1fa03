/* Tells the JIT files that our own switches caused from all others, and removes those alone. */
#ifndef JL_PIPELINE_CAUSED_FILES_H
#define JL_PIPELINE_CAUSED_FILES_H

#include "pipeline/state.h"

void jl_caused_files_note_exec(struct jl_pipeline *pipeline, struct jl_space *space);

/*
 * An exec is reported before its arguments can be read, so this tries again at later events. It
 * also keeps the cleaner up to date with the runtimes that the space has loaded.
 */
void jl_caused_files_read_switches(struct jl_pipeline *pipeline, struct jl_space *space);

/* Marks the space's files that are ours. */
void jl_caused_files_claim(struct jl_pipeline *pipeline, struct jl_space *space);

/* For when they have been read for the last time. */
void jl_caused_files_remove(struct jl_pipeline *pipeline, struct jl_space *space);

#endif
