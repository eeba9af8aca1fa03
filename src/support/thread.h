/* Threads for work in the background. */
#ifndef JL_SUPPORT_THREAD_H
#define JL_SUPPORT_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* Starts a thread that leaves all signals to the main one. */
static inline bool jl_start_thread(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    bool is_started = !pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return is_started;
}

#endif
