/*
 * builtin_cost [one-cpu]: times the same work in the example JIT alone, under an empty signal
 * handler at 1 kHz, and under the built-in profiler at 1 kHz. Prints a line for each round.
 */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "toy.h"

enum {
    ROUNDS = 60,
    HOST_DEPTH = 24,
    RATE = 1000
};

static toy_entry *guest_work;

static void need(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "cannot %s: %s\n", what, jitlens_error());
        exit(1);
    }
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void descend(int depth, int calls)
{
    volatile char locals[200];
    locals[0] = 0;
    if (depth)
        descend(depth - 1, calls);
    for (int i = 0; !depth && i < calls; i++)
        guest_work(1);
    locals[0]++;
}

static double time_work(void)
{
    double start = seconds_now();
    descend(HOST_DEPTH, 60);
    return seconds_now() - start;
}

static void do_nothing(int number)
{
    (void)number;
}

static double time_with_empty_handler(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
    struct timespec period = {0, 1000000000 / RATE};
    timer_t timer;
    signal(SIGPROF, do_nothing);
    need(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0, "make a timer");
    timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    double seconds = time_work();
    timer_delete(timer);
    return seconds;
}

static double time_with_profiler(struct jitlens_agent *agent, double *stacks_a_second)
{
    struct jitlens_profiler_options options = {.struct_size = sizeof options, .rate = RATE};
    struct jitlens_profiler_counts counts = {.struct_size = sizeof counts};
    struct jitlens_profiler *profiler;
    need(jitlens_profiler_start(agent, &options, &profiler) == JITLENS_OK, "start the profiler");
    /* This makes it read its symbols, which it does once however long it runs. */
    descend(HOST_DEPTH, 10);
    jitlens_profiler_count(profiler, &counts);
    uint64_t earlier = counts.samples - counts.merged;
    double seconds = time_work();
    jitlens_profiler_stop(profiler);
    jitlens_profiler_count(profiler, &counts);
    jitlens_profiler_close(profiler);
    need(counts.complete >= counts.samples * 9 / 10, "get whole stacks");
    *stacks_a_second = (double)(counts.samples - counts.merged - earlier) / seconds;
    return seconds;
}

int main(int argc, char **argv)
{
    (void)argv;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    need(argc == 1 || sched_setaffinity(0, sizeof one, &one) == 0, "keep to one CPU");

    struct jitlens_options options = {.struct_size = sizeof options,
                                      .flags = JITLENS_REMEMBER | JITLENS_IGNORE_ENVIRONMENT};
    struct jitlens_agent *agent;
    need(jitlens_open(&options, &agent) == JITLENS_OK, "open an agent");
    struct toy *toy = toy_create(agent);
    need(toy &&
             toy_load(toy, "cost.toy",
                      "function stir\n repeat 1000\n multiply 31\n add 7\n end\n end\n"
                      "function work\n repeat 700\n call stir\n end\n end\n") &&
             toy_optimise(toy, "stir"),
         "compile");
    guest_work = toy_find(toy, "work");

    for (int round = 0; round < ROUNDS; round++) {
        double rate, alone = time_work(), empty = time_with_empty_handler();
        double profiled = time_with_profiler(agent, &rate);
        printf("%.6f %.6f %.6f %.0f\n", alone, empty, profiled, rate);
    }
    toy_destroy(toy);
    jitlens_close(agent);
    return 0;
}
