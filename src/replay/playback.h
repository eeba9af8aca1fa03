/* The target as a replay file has shown it so far: its memory, its JIT files and its clock. */
#ifndef JL_REPLAY_PLAYBACK_H
#define JL_REPLAY_PLAYBACK_H

#include "replay/record.h"

struct jl_playback;

struct jl_playback *jl_playback_create(void);
void jl_playback_destroy(struct jl_playback *playback);

/* Give it every record, in order. */
bool jl_playback_follow(struct jl_playback *playback, const struct jl_replay_record *record,
                        struct jl_error *error);

/* Call it after an event has been handled: a pid that runs a new program has new memory. */
void jl_playback_finish_event(struct jl_playback *playback, const struct jl_event *event);

uint64_t jl_playback_now(const struct jl_playback *playback);

enum jl_playback_read {
    JL_PLAYBACK_READ,
    JL_PLAYBACK_UNREADABLE, /* or the recording never asked */
    JL_PLAYBACK_GONE,
    JL_PLAYBACK_FORBIDDEN,
};

/* Gives the bytes as they were last read. */
enum jl_playback_read jl_playback_read(const struct jl_playback *playback, uint32_t pid,
                                       uint64_t address, void *out, size_t size);

/* A new descriptor of a file that grows as the original did, or -1. */
int jl_playback_open_jit_file(const struct jl_playback *playback, uint32_t pid, const char *name);

/* Leaves it alone if the replay does not say. */
void jl_playback_build_id(const struct jl_playback *playback, const char *path, uint64_t inode,
                          struct jl_build_id *id);

#endif
