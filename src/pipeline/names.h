/* Gives each user frame its location in the profile: a name, a line, and what was inlined there. */
#ifndef JL_PIPELINE_NAMES_H
#define JL_PIPELINE_NAMES_H

#include "pipeline/state.h"

/* What naming found out about a whole stack. */
struct jl_naming {
    bool has_renamable; /* a map or dump could still change a frame */
    bool has_unnamed;   /* generated code, that is */
    bool is_doubtful, is_early;
};

uint32_t jl_frame_location(struct jl_moment *moment, const struct jl_frame *frame,
                           struct jl_naming *naming);

/*
 * In a ready binary. 0 if it has no symbol there. It has no function or lines while debug data is
 * read, so describe such locations before the profile is looked at.
 */
uint32_t jl_symbol_location(struct jl_pipeline *pipeline, const struct jl_place *place);
void jl_describe_symbol_locations(struct jl_pipeline *pipeline);

/* In a binary with no symbol there, or one that is missing. */
uint32_t jl_nameless_native_location(struct jl_moment *moment, const struct jl_place *place,
                                     uint64_t address);

/* In code that a map or dump names. */
uint32_t jl_generated_location(struct jl_moment *moment, struct jl_code_match match,
                               uint64_t address);

/* Fills in a code's function, spelling and tier from a runtime's name for it. */
void jl_name_generated_code(struct jl_profile *profile, const char *spelling, struct jl_code *code);

/* The module that stands for the space's generated code. */
uint32_t jl_generated_module(struct jl_moment *moment);

#endif
