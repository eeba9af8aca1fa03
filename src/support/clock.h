/* All times in the command are nanoseconds. */
#ifndef JL_SUPPORT_CLOCK_H
#define JL_SUPPORT_CLOCK_H

#include <stdint.h>
#include <time.h>

#define JL_MILLISECOND UINT64_C(1000000)
#define JL_SECOND UINT64_C(1000000000)

static inline uint64_t jl_nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * JL_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t jl_read_clock(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return jl_nanoseconds(time);
}

/* The clock of live events and of jitdumps. */
static inline uint64_t jl_now(void)
{
    return jl_read_clock(CLOCK_MONOTONIC);
}

#endif
