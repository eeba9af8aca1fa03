/* One recording or import: its clock, its periods, and the profile that a source's events fill. */
#ifndef JL_SESSION_SESSION_H
#define JL_SESSION_SESSION_H

#include "capture/source.h"
#include "profile/profile.h"
#include "replay/playback.h"
#include "replay/writer.h"
#include "runtimes/attachment.h"
#include "runtimes/setup.h"

struct jl_session;

/* Everything here is borrowed, and may be left out. */
struct jl_session_options {
    const char *const *jit_directories, *const *symbol_directories;
    size_t jit_directory_count, symbol_directory_count;
    const struct jl_setup *setup; /* tells which files the recording caused, to remove them */
    const struct jl_attachment *attachment; /* the same, for a process that was running */

    unsigned workers; /* threads that unwind, if more than one; a replay file needs just one */
    struct jl_replay_writer *replay_writer;
    const struct jl_playback *playback; /* the source's, if that is a replay file */

    /* Names can come after their sample has left the profile for the store. */
    void (*revise)(void *context, uint64_t sample_number, uint32_t stack, uint8_t flags);
    void *revise_context;
};

/* Borrows the source. */
struct jl_session *jl_session_create(struct jl_source *source,
                                     const struct jl_session_options *options);
void jl_session_destroy(struct jl_session *session);

/* What to pump the source into. */
struct jl_event_sink jl_session_sink(struct jl_session *session);

/* The profile being filled. Its samples may be taken out from the front at any time. */
struct jl_profile *jl_session_profile(struct jl_session *session);
uint64_t jl_session_sample_count(const struct jl_session *session);

/* Call it about once a second in a live recording: applies late names, and updates the facts. */
void jl_session_catch_up(struct jl_session *session);
/*
 * Reads debug data for some milliseconds, and returns whether catching up would now be quick. Until
 * then a live recording should go on pumping, or nobody would take samples or open new files. After
 * ten seconds of that it reads all that is left.
 */
bool jl_session_get_ready(struct jl_session *session);

/* Samples after this time are dropped. Other events are still followed. */
void jl_session_stop_sampling(struct jl_session *session, uint64_t time);

/* Whether a part that has lasted this long should go on, as its end shuts out late names. */
bool jl_session_awaits_names(const struct jl_session *session, uint64_t waited);

/* Hands over the profile as a part of the recording, which goes on in another. See parts.h. */
struct jl_profile *jl_session_end_part(struct jl_session *session);

/*
 * Finishes the profile and hands it over; the last revisions are made during the call. The first
 * goes on into a fresh profile, freeing what only the old one needed. After the second, only
 * destroy.
 */
struct jl_profile *jl_session_end_period(struct jl_session *session);
struct jl_profile *jl_session_finish(struct jl_session *session);

#endif
