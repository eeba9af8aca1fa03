/*
 * ticking NANOSECONDS COUNT: wakes with that period, and each time spends a tenth of it in `early`
 * and then as much in `late`. At the end it prints the milliseconds of each.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "burn.h"

/* Returns the time that it took. */
static double spin(double milliseconds)
{
    double start = milliseconds_on(CLOCK_THREAD_CPUTIME_ID), used;
    while ((used = milliseconds_on(CLOCK_THREAD_CPUTIME_ID) - start) < milliseconds)
        for (int i = 0; i < 5000; i++)
            KEEP_FRAME();
    return used;
}

static FRAME void early(double milliseconds, double *total)
{
    *total += spin(milliseconds);
}

static FRAME void late(double milliseconds, double *total)
{
    *total += spin(milliseconds);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    struct timespec period = {.tv_nsec = strtol(argv[1], NULL, 10)};
    double turn = (double)period.tv_nsec / 1e6 / 10, in_early = 0, in_late = 0;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    if (timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL) != 0)
        return 1;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        uint64_t expirations;
        if (read(timer, &expirations, sizeof expirations) < 0)
            return 1;
        early(turn, &in_early);
        late(turn, &in_late);
    }
    printf("%.0f %.0f\n", in_early, in_late);
    return 0;
}
