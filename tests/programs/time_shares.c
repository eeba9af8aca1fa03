/*
 * time_shares threads|processes|unreaped|orphans|kernel MILLISECONDS: spends that long in
 * in_plain_view, and about as long where a sampler may miss it. At the end it prints the
 * milliseconds that the kernel accounts to in_plain_view, and to itself and its children in all.
 * Those that it cannot wait for tell their own time, which lacks their exit.
 */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static double plain_milliseconds, told_milliseconds;
static long spin_length;

/* In user code alone, for a fraction of the interval between samples. */
static FRAME void spin(void)
{
    for (long left = spin_length; left; left--)
        KEEP_FRAME();
}

static FRAME void in_plain_view(void)
{
    double start = milliseconds_on(CLOCK_THREAD_CPUTIME_ID);
    spin();
    plain_milliseconds += milliseconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
}

static FRAME void *brief(void *unused)
{
    spin();
    KEEP_FRAME();
    return unused;
}

static void in_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, brief, NULL);
    pthread_join(thread, NULL);
}

static void in_process(void)
{
    if (fork() == 0)
        _exit(brief(NULL) != NULL);
    wait(NULL);
}

static void in_unreaped_process(bool is_orphan)
{
    int ends[2];
    double used;
    if (pipe(ends) != 0)
        abort();
    if (fork() == 0) {
        if (is_orphan && fork() != 0)
            _exit(0);
        brief(NULL);
        used = milliseconds_on(CLOCK_PROCESS_CPUTIME_ID);
        _exit(write(ends[1], &used, sizeof used) < 0);
    }
    close(ends[1]);
    if (read(ends[0], &used, sizeof used) != sizeof used)
        abort();
    close(ends[0]);
    told_milliseconds += used;
    wait(NULL);
}

static void in_ignored_child(void)
{
    signal(SIGCHLD, SIG_IGN);
    in_unreaped_process(false);
}

static void in_orphan(void)
{
    in_unreaped_process(true);
}

static FRAME void in_kernel(void)
{
    static char bytes[256];
    for (int i = 0; i < 300; i++)
        if (getrandom(bytes, sizeof bytes, 0) < 0)
            abort();
}

static double milliseconds_of(struct timeval time)
{
    return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    void (*elsewhere)(void) = !strcmp(argv[1], "threads")     ? in_thread
                              : !strcmp(argv[1], "processes") ? in_process
                              : !strcmp(argv[1], "unreaped")  ? in_ignored_child
                              : !strcmp(argv[1], "orphans")   ? in_orphan
                                                              : in_kernel;
    while (plain_milliseconds < strtod(argv[2], NULL)) {
        /* A thread's timer could keep step with cycles of one length. */
        spin_length = 100000 + lrand48() % 600000;
        in_plain_view();
        elsewhere();
    }
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    printf("%.0f %.0f\n", plain_milliseconds,
           milliseconds_on(CLOCK_PROCESS_CPUTIME_ID) + milliseconds_of(children.ru_utime) +
               milliseconds_of(children.ru_stime) + told_milliseconds);
    return 0;
}
