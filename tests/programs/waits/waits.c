/* Each function waits in one way until main, which holds the locks, has slept for two minutes. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, spare = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int silent[2];
static pthread_t first;

static void *on_lock(void *unused)
{
    return pthread_mutex_lock(&held) ? unused : &held;
}

static void *on_rwlock(void *unused)
{
    return pthread_rwlock_rdlock(&written) ? unused : &written;
}

static void *on_pipe(void *unused)
{
    return read(silent[0], &(char){0}, 1) ? unused : silent;
}

static void *on_poll(void *unused)
{
    return poll(&(struct pollfd){silent[0], POLLIN, 0}, 1, -1) ? unused : silent;
}

static void *on_condition(void *unused)
{
    pthread_mutex_lock(&spare);
    return pthread_cond_wait(&never, &spare) ? unused : &never;
}

static void *on_thread(void *unused)
{
    return pthread_join(first, NULL) ? unused : &first;
}

__attribute__((noinline)) static void nap(void)
{
    if (sleep(120) != 0)
        abort();
}

int main(void)
{
    void *(*jobs[])(void *) = {on_lock, on_lock,   on_rwlock,   on_pipe,
                               on_poll, on_thread, on_condition};
    if (pipe(silent) != 0)
        return 2;
    pthread_mutex_lock(&held);
    pthread_rwlock_wrlock(&written);
    pthread_create(&first, NULL, on_lock, NULL);
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        pthread_create(&(pthread_t){0}, NULL, jobs[i], NULL);
    nap();
    return 0;
}
