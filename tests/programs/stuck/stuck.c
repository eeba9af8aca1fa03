/* stuck IDLE BUSY: two threads in a deadlock, so many that wait on a pipe, and so many that spin.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_hold_one;
static volatile unsigned long turns;

static KEPT void take_both(long first)
{
    pthread_mutex_lock(&locks[first]);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&locks[!first]);
    turns++;
}

static void *transfer(void *first)
{
    pthread_setname_np(pthread_self(), first ? "right" : "left");
    take_both((long)first);
    return first;
}

static KEPT void *await_work(void *descriptor)
{
    char byte;
    pthread_setname_np(pthread_self(), "\033[2J\033]0;x\a");
    turns += (unsigned long)read((int)(long)descriptor, &byte, 1);
    return NULL;
}

static KEPT void spin(void)
{
    while (++turns)
        continue;
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "busy");
    spin();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    int ends[2];
    if (argc != 3 || pipe(ends))
        return 2;
    pthread_barrier_init(&both_hold_one, NULL, 2);
    for (long first = 0; first < 2; first++)
        pthread_create(&thread, NULL, transfer, (void *)first);
    for (int i = 0; i < atoi(argv[1]); i++)
        pthread_create(&thread, NULL, await_work, (void *)(long)ends[0]);
    for (int i = 0; i < atoi(argv[2]); i++)
        pthread_create(&thread, NULL, work, NULL);
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
