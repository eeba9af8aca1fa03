/* What all processes of one recording share: where their files are, and what its clock means. */
#ifndef JL_TARGET_HOST_H
#define JL_TARGET_HOST_H

#include <limits.h>
#include <pthread.h>
#include <stdint.h>

#include "arch/binary.h"
#include "base/array.h"
#include "replay/playback.h"
#include "replay/writer.h"
#include "support/message.h"

struct jl_host {
    bool is_live;     /* the processes run on this machine now */
    bool is_changing; /* their memory and JIT files change from batch to batch: live, or replayed */
    struct jl_replay_writer *replay_writer; /* notes all that is read from them; or NULL */
    const struct jl_playback *playback;     /* stands in for them; or NULL */
    bool is_monotonic; /* event times are on CLOCK_MONOTONIC, as those of jitdumps should be */
    /* Gives the event time for a reading of the time stamp counter, or 0. */
    uint64_t (*time_of_ticks)(const void *context, uint64_t ticks);
    const void *ticks_context;
    uint64_t unix_time_offset;    /* add it to an event time; 0 if not known */
    uint64_t unix_time_slack;     /* how wrong the sum can be */
    char name[HOST_NAME_MAX + 1]; /* empty unless live */
    const char *const *jit_directories;
    size_t jit_directory_count;

    int trap_byte;                   /* with which runtimes fill dead code on this CPU, or -1 */
    const struct jl_binary_abi *abi; /* of processes that are changing, or NULL */

    uint64_t batch;      /* goes up whenever live files and memory may have changed */
    uint64_t batch_time; /* the batch's events reach up to it */
    uint64_t last_serial;
    struct jl_remembered_match *matches; /* a cache for all look-ups of generated code */
    JL_ARRAY(struct jl_root *) roots;
    JL_ARRAY(char *) warnings;

    bool has_workers;
    /* Set while workers unwind: it guards all of the target, but for looking up mappings. */
    pthread_mutex_t *lock;
};

void jl_host_wait_for_lock(pthread_mutex_t *lock);

static inline pthread_mutex_t *jl_host_lock(const struct jl_host *host)
{
    if (host->lock)
        jl_host_wait_for_lock(host->lock);
    return host->lock;
}

static inline void jl_host_unlock(pthread_mutex_t *const *lock)
{
    if (*lock)
        pthread_mutex_unlock(*lock);
}

/* Holds the lock, if there is one, to the end of the block. Holds may nest. */
#define JL_HOLD_TARGET(host)                                                       \
    __attribute__((cleanup(jl_host_unlock), unused)) pthread_mutex_t *const held = \
        jl_host_lock(host)

/* On the clock of events. In a replay it is the recording's. */
uint64_t jl_host_now(const struct jl_host *host);

/* Keeps a warning for the user. Repeats are dropped, and so is all after the first few dozen. */
void jl_host_warn(struct jl_host *host, const char *format, ...) JL_PRINTF(2);
void jl_host_forget_warnings(struct jl_host *host);
void jl_host_deinit(struct jl_host *host);

#endif
