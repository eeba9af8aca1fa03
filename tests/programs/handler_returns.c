/*
 * A handler breaks into a call, and an ignored signal stops the thread just as the handler returns.
 * The call must end as it would have: once, and not go on with what the handler left in registers.
 * Prints each case in which it did not.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MANY_CALLS = 100,
    PERIOD = 200000, /* microseconds */
    PIPE_SIZE = 64 << 10
};

static int broken[2], bystander[2];
static volatile sig_atomic_t is_armed, is_child;
static void (*volatile work_of_handler)(void);

/* It repeats, since a signal may come before the call has begun. */
static void set_timer(long microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

/* A tracer has seen nothing of what led the child into the handler. */
static void fork_here(void)
{
    is_child = fork() == 0;
    set_timer(PERIOD);
}

/* The last call is at the same place as a write that the handler may have broken into. */
static void make_many_calls(void)
{
    for (int i = 0; i < MANY_CALLS; i++)
        getppid();
    (void)!write(broken[1], "", 1);
    set_timer(PERIOD);
}

/* Its result is left where a call's first argument goes. */
static long handle(int number)
{
    int cause = errno;
    (void)number;
    if (is_armed) {
        is_armed = false;
        work_of_handler();
        raise(SIGWINCH);
        raise(SIGURG);
    }
    errno = cause;
    return bystander[1];
}

static bool sleep_is_cut(void)
{
    is_armed = true;
    return nanosleep(&(struct timespec){1000}, NULL) == -1 && errno == EINTR;
}

static bool write_is_cut(void)
{
    static char bytes[PIPE_SIZE + 100];
    int ends[2];
    if (pipe(ends) != 0 || fcntl(ends[1], F_SETPIPE_SZ, PIPE_SIZE) != PIPE_SIZE)
        return false;
    is_armed = true;
    return write(ends[1], bytes, sizeof bytes) == PIPE_SIZE;
}

static void check(const char *name, bool (*is_cut)(void), void (*work)(void))
{
    work_of_handler = work;
    set_timer(PERIOD);
    if (!is_cut())
        dprintf(STDOUT_FILENO, "%s: %m\n", name);
    if (is_child)
        _exit(0);
    set_timer(0);
    wait(NULL);
}

int main(void)
{
    struct sigaction action = {.sa_handler = (void (*)(int))(void (*)(void))handle};
    sigaddset(&action.sa_mask, SIGWINCH);
    sigaddset(&action.sa_mask, SIGURG);
    sigaction(SIGALRM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    if (pipe(broken) != 0 || close(broken[0]) != 0 || pipe(bystander) != 0)
        return 1;
    check("sleep, fork", sleep_is_cut, fork_here);
    check("write, fork", write_is_cut, fork_here);
    check("sleep, many calls", sleep_is_cut, make_many_calls);
    check("write, many calls", write_is_cut, make_many_calls);
    puts("done");
}
