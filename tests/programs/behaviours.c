/* behaviours NAME [NUMBER...]: the ways of living that a sampler must follow and not disturb. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static double first, second; /* the numbers given */

static double now(void)
{
    return milliseconds_on(CLOCK_MONOTONIC);
}

static pthread_t spawn(void *(*run)(void *), long argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, (void *)argument) != 0)
        abort();
    return thread;
}

static void take_name(const char *kind, long number)
{
    char name[32];
    snprintf(name, sizeof name, "%s-%ld", kind, number);
    prctl(PR_SET_NAME, name);
}

static pthread_barrier_t all_started;

static FRAME void *work(void *number)
{
    take_name("worker", (long)number);
    pthread_barrier_wait(&all_started);
    burn(second);
    return NULL;
}

/* COUNT MILLISECONDS */
static void threads(void)
{
    static pthread_t workers[1000];
    pthread_barrier_init(&all_started, NULL, (unsigned)first);
    for (long i = 0; i < first; i++)
        workers[i] = spawn(work, i);
    for (long i = 0; i < first; i++)
        pthread_join(workers[i], NULL);
}

/* COUNT MILLISECONDS */
static void processes(void)
{
    for (long i = 0; i < first; i++) {
        if (fork() == 0) {
            take_name("child", i);
            burn(second);
            _exit(0);
        }
        if (i % 2)
            wait(NULL), wait(NULL);
    }
}

static FRAME void *steady(void *milliseconds)
{
    burn((double)(long)milliseconds);
    return NULL;
}

static FRAME void *bursty(void *milliseconds)
{
    while (milliseconds_on(CLOCK_THREAD_CPUTIME_ID) < (double)(long)milliseconds) {
        burn(0.5);
        usleep(1000);
    }
    return NULL;
}

/* STEADY_MILLISECONDS BURSTY_MILLISECONDS */
static void shares(void)
{
    pthread_t both[] = {spawn(steady, (long)first), spawn(bursty, (long)second)};
    pthread_join(both[0], NULL);
    pthread_join(both[1], NULL);
}

static FRAME void doze(double milliseconds)
{
    usleep((useconds_t)(milliseconds * 1000));
    KEEP_FRAME();
}

/* ROUNDS MILLISECONDS: 70% of each round is sleep. */
static void sleeps(void)
{
    for (int round = 0; round < first; round++) {
        doze(second * 0.7);
        burn(second * 0.3 * (round + 1) - milliseconds_on(CLOCK_THREAD_CPUTIME_ID));
    }
}

static FRAME void *idle(void *unused)
{
    take_name("idle", 0);
    int poller = epoll_create1(0);
    epoll_wait(poller, &(struct epoll_event){0}, 1, -1);
    puts("woken");
    fflush(stdout);
    return unused;
}

static FRAME void *serve(void *unused)
{
    take_name("server", 0);
    for (;;)
        burn(10);
    return unused;
}

static FRAME void *brief(void *unused)
{
    burn(3);
    return unused;
}

static FRAME void *churn(void *unused)
{
    take_name("churn", 0);
    for (;;)
        pthread_join(spawn(brief, 0), NULL);
    return unused;
}

/* Runs until its input ends. With 1, it does its work in threads that come and go. */
static void service(void)
{
    spawn(idle, 0);
    spawn(first ? churn : serve, 0);
    doze(20);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
}

/* COUNT: that many threads do nothing until the process is killed. */
static void sleepers(void)
{
    for (int i = 0; i < first; i++)
        spawn(idle, 0);
    pause();
}

/* COUNT: goes in and out of epoll_wait, so that some stops come just as it falls asleep. */
static void polls(void)
{
    int poller = epoll_create1(0), failed = 0, cut_short = 0;
    for (int i = 0; i < first; i++) {
        for (double end = now() + 0.7; now() < end;)
            failed += epoll_pwait2(poller, &(struct epoll_event){0}, 1,
                                   &(struct timespec){.tv_nsec = 1000}, NULL) != 0;
        double start = now();
        failed += epoll_wait(poller, &(struct epoll_event){0}, 1, 1) != 0;
        cut_short += now() - start < 1;
    }
    printf("%d failed, %d cut short\n", failed, cut_short);
}

/* MILLISECONDS: a signal that it ignores comes all through one wait. Prints result and length. */
static void ignores(void)
{
    pid_t parent = getpid(), child = fork();
    while (!child && getppid() == parent && kill(parent, SIGWINCH) == 0)
        doze(first / 10);
    if (!child)
        _exit(0);
    double start = now();
    int result = epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, (int)first);
    printf("%d %f\n", result, now() - start);
    kill(child, SIGKILL);
}

static atomic_int signals_seen;

static void count_signal(int signal, siginfo_t *details, void *context)
{
    (void)signal, (void)context;
    signals_seen += details->si_value.sival_int;
}

/* COUNT: prints how many of its signals came, and whether a handled one still ends a wait. */
static void signals(void)
{
    struct sigaction action = {.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGRTMIN, &action, NULL);
    for (int i = 0; i < first; i++) {
        sigqueue(getpid(), SIGRTMIN, (union sigval){1});
        burn(0.2);
    }
    printf("%d came\n", signals_seen);
    sigaction(SIGALRM, &action, NULL);
    ualarm(20000, 20000);
    bool was_ended = epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 20000) < 0;
    puts(was_ended && errno == EINTR ? "interrupted" : "not interrupted");
    ualarm(0, 0);

    int status;
    pid_t child = fork();
    if (!child)
        _exit(raise(SIGSTOP) + 7);
    waitpid(child, &status, WUNTRACED);
    doze(30);
    puts(WIFSTOPPED(status) && !waitpid(child, &status, WNOHANG) ? "stopped" : "not stopped");
    kill(child, SIGCONT);
    waitpid(child, &status, 0);
    printf("exited with %d\n", WEXITSTATUS(status));
}

static FRAME void *replace(void *unused)
{
    execl("/proc/self/exe", "behaviours", "shares", "100", "0", NULL);
    return unused;
}

static void execs_from_thread(void)
{
    pthread_join(spawn(replace, 0), NULL);
}

/* MILLISECONDS */
static void outlives_leader(void)
{
    spawn(steady, (long)first);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
#define NAMED(function)     \
    {                       \
#function, function \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } behaviours[] = {
        NAMED(threads),  NAMED(processes),         NAMED(shares),         NAMED(sleeps),
        NAMED(sleepers), NAMED(service),           NAMED(polls),          NAMED(ignores),
        NAMED(signals),  NAMED(execs_from_thread), NAMED(outlives_leader)};
    first = argc > 2 ? atof(argv[2]) : 0;
    second = argc > 3 ? atof(argv[3]) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof behaviours / sizeof *behaviours; i++) {
        if (!strcmp(argv[1], behaviours[i].name)) {
            behaviours[i].run();
            return 0;
        }
    }
    return 2;
}
