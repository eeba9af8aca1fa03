/*
 * A companion is a fork of this process that goes on when this one is stopped or killed. It has a
 * session of its own, blocks every signal, and holds none of our descriptors, so no terminal, pipe
 * or mount waits for it.
 */
#ifndef JL_SUPPORT_COMPANION_H
#define JL_SUPPORT_COMPANION_H

#include <stdbool.h>
#include <sys/types.h>

struct jl_companion {
    pid_t pid;
    int channel; /* a socket that keeps messages apart; it hangs up when either side has gone */
};

/* The name is what ps shows. The companion exits when run returns. Sets errno on failure. */
bool jl_companion_start(struct jl_companion *companion, const char *name,
                        void (*run)(int channel, const void *context), const void *context);

/* The same, but two descriptors from 3 up become its standard input and output. */
bool jl_companion_start_with(struct jl_companion *companion, const char *name, const int streams[2],
                             void (*run)(int channel, const void *context), const void *context);

/* Hangs up, and waits for the companion to exit. */
void jl_companion_join(struct jl_companion *companion);

#endif
