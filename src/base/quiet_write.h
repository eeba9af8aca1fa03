/*
 * Writing that raises no signal in the host: not SIGXFSZ at a limit on file sizes, SIGPIPE at a
 * closed pipe, nor SIGTTOU at a terminal. Any thread or process can lower the limit at any moment,
 * so asking first is not enough. The signals are blocked around the call, and ours is discarded.
 */
#ifndef JL_BASE_QUIET_WRITE_H
#define JL_BASE_QUIET_WRITE_H

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/os.h"

/* Other systems send SIGXFSZ to the process, where any thread may take it. There, ask first too. */
#define JL_SIZE_SIGNAL_GOES_TO_THREAD (JL_OS == JL_OS_LINUX)

/* Whether RLIMIT_FSIZE is set, and if so what it is. */
bool jl_file_size_limit(uint64_t *limit);

struct jl_held_signals {
    sigset_t former_mask, formerly_pending;
};

/* For a call that has failed with the signals held. Keeps errno. */
void jl_discard_write_signals(const struct jl_held_signals *held);

JL_AROUND_SYSTEM_CALL void jl_hold_write_signals(struct jl_held_signals *held)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGXFSZ);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &signals, &held->former_mask);
    sigemptyset(&held->formerly_pending);
    if (sigismember(&held->former_mask, SIGXFSZ) || sigismember(&held->former_mask, SIGPIPE))
        sigpending(&held->formerly_pending);
}

JL_AROUND_SYSTEM_CALL void jl_release_write_signals(const struct jl_held_signals *held,
                                                    bool has_failed)
{
    if (has_failed)
        jl_discard_write_signals(held);
    pthread_sigmask(SIG_SETMASK, &held->former_mask, NULL);
}

/* As write(), but never gives EINTR. */
JL_AROUND_SYSTEM_CALL ssize_t jl_write_quietly(int descriptor, const void *bytes, size_t size)
{
    struct jl_held_signals held;
    ssize_t written;
    jl_hold_write_signals(&held);
    do
        written = write(descriptor, bytes, size);
    while (written < 0 && errno == EINTR);
    jl_release_write_signals(&held, written != (ssize_t)size);
    return written;
}

#endif
