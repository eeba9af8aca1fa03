/* Spends CPU time, not wall time, so that a loaded machine gives the same profile. */
#ifndef BURN_H
#define BURN_H

#include <time.h>

#define FRAME __attribute__((noipa))
/* After a call, this keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static inline double milliseconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static FRAME void burn(double milliseconds)
{
    double end = milliseconds_on(CLOCK_THREAD_CPUTIME_ID) + milliseconds;
    while (milliseconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 100000; i++)
            KEEP_FRAME();
}

#endif
