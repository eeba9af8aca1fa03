/* Turns a source's events into a profile: address spaces, then unwinding, then names. */
#ifndef JL_PIPELINE_PIPELINE_H
#define JL_PIPELINE_PIPELINE_H

#include "capture/source.h"
#include "profile/profile.h"
#include "runtimes/attachment.h"
#include "runtimes/setup.h"

struct jl_pipeline;

/* Everything here is borrowed, and may be left out. */
struct jl_pipeline_options {
    const char *const *jit_directories, *const *symbol_directories;
    size_t jit_directory_count, symbol_directory_count;
    const struct jl_setup *setup; /* tells which files the recording caused, to remove them */
    const struct jl_attachment *attachment; /* the same, for a process that was running */

    /* Names can come after their sample has left the profile for the store. */
    void (*revise)(void *context, uint64_t sample_number, uint32_t stack, uint8_t flags);
    void *revise_context;
};

/* Borrows the source. */
struct jl_pipeline *jl_pipeline_create(struct jl_source *source,
                                       const struct jl_pipeline_options *options);
void jl_pipeline_destroy(struct jl_pipeline *pipeline);

/* What to pump the source into. */
struct jl_event_sink jl_pipeline_sink(struct jl_pipeline *pipeline);

/* The profile being filled. Its samples may be taken out from the front at any time. */
struct jl_profile *jl_pipeline_profile(struct jl_pipeline *pipeline);
uint64_t jl_pipeline_sample_count(const struct jl_pipeline *pipeline);

/* Call it about once a second in a live recording: applies late names, and updates the facts. */
void jl_pipeline_catch_up(struct jl_pipeline *pipeline);

/* Samples after this time are dropped. Other events are still followed. */
void jl_pipeline_stop_sampling(struct jl_pipeline *pipeline, uint64_t time);

/*
 * Finishes the profile and hands it over; the last revisions are made during the call. The first
 * goes on into a fresh profile, freeing what only the old one needed. After the second, only
 * destroy.
 */
struct jl_profile *jl_pipeline_end_period(struct jl_pipeline *pipeline);
struct jl_profile *jl_pipeline_finish(struct jl_pipeline *pipeline);

#endif
