/* A replay file as a source of events. */
#ifndef JL_REPLAY_SOURCE_H
#define JL_REPLAY_SOURCE_H

#include "replay/playback.h"

bool jl_is_replay_file(const char *path);

/*
 * Returns NULL on failure. The source owns the playback. Each pump ends where the recording caught
 * up. A file that is cut is used as far as it goes, with a warning. Damage is a failure.
 */
struct jl_source *jl_replay_open(const char *path, struct jl_playback **playback,
                                 struct jl_error *error);

#endif
