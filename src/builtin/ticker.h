/*
 * The thread that decides who is due a sample, and signals them. CPU timers fire only at the
 * kernel's tick, so it wakes by the monotonic clock and reads each thread's CPU clock instead.
 */
#ifndef JL_BUILTIN_TICKER_H
#define JL_BUILTIN_TICKER_H

#include "builtin/system.h"

struct jl_ticker_plan {
    int signal;
    bool is_wall;
    uint64_t period; /* nanoseconds */
    /* Called on a second thread, often enough to keep up with the samples. */
    void (*collect)(void *context);
    void *context;
};

/* What a thread has been asked for. */
struct jl_sample_request {
    uint32_t thread;
    uint32_t count; /* of periods that the sample stands for */
    bool is_waiting;
    char name[JL_THREAD_NAME_BYTES];
};

/* Periods that were due, and for which no stack could be had. */
struct jl_unsampled {
    struct jl_sample_request request; /* the thread is 0 for all those that have ended */
    uint64_t time;                    /* on the monotonic clock */
    const char *reason;
};

struct jl_ticker *jl_ticker_create(const struct jl_ticker_plan *plan); /* NULL: no memory */

/* The signal must have its handler by now. Returns an errno value, or 0. */
int jl_ticker_start(struct jl_ticker *ticker);

/* After it, no signal is sent and collect is not called. is_inherited: in the child of a fork. */
void jl_ticker_stop(struct jl_ticker *ticker, bool is_inherited);
void jl_ticker_destroy(struct jl_ticker *ticker); /* accepts NULL */

/* For the signal handler. False if the calling thread has not been asked. */
bool jl_ticker_take_request(struct jl_ticker *ticker, struct jl_sample_request *request);

/* For one thread at a time. False if there are no more. */
bool jl_ticker_take_unsampled(struct jl_ticker *ticker, struct jl_unsampled *unsampled);

/* The periods that there was no room to tell of, since the last call. */
uint64_t jl_ticker_take_lost(struct jl_ticker *ticker);

#endif
