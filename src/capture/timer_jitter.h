/*
 * Keeps the CPUs' timers out of step with a program that wakes on a timer. At a fixed period close
 * to the program's, they would hit the same part of its cycle hundreds of times in a row. So the
 * period is by turns a little longer and a little shorter than the interval, such that on average
 * a sample still stands for one interval.
 */
#ifndef JL_CAPTURE_TIMER_JITTER_H
#define JL_CAPTURE_TIMER_JITTER_H

#include <stdint.h>

/* Zero all but the interval to begin. */
struct jl_timer_jitter {
    uint64_t interval;
    uint64_t period, since; /* as last chosen */
    int64_t debt;           /* time that has passed, less an interval for each tick */
};

/* The period with which the timers are to start afresh now. */
uint64_t jl_timer_jitter_choose(struct jl_timer_jitter *jitter, uint64_t now);

/* How long to keep it. */
uint64_t jl_timer_jitter_dwell(const struct jl_timer_jitter *jitter);

#endif
