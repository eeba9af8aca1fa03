/*
 * events COUNT: causes COUNT of each kind of event, each from a function of its own. A thread and a
 * child each call `probed` as often again. With a second argument it first waits for a line.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static long count;
static volatile long total;

static KEPT void touch_pages(void)
{
    size_t page = (size_t)getpagesize();
    for (long i = 0; i < count; i++) {
        volatile char *bytes = mmap(NULL, page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *bytes = 1;
        munmap((void *)bytes, page);
    }
}

static KEPT void doze(void)
{
    for (long i = 0; i < count; i++)
        total += usleep(500);
}

static KEPT void ask_for_parent(void)
{
    for (long i = 0; i < count; i++)
        total += getppid();
}

KEPT void probed(void)
{
    total++;
}

static KEPT void *call_probed(void *unused)
{
    for (long i = 0; i < count; i++)
        probed();
    return unused;
}

int main(int argc, char **argv)
{
    count = atol(argv[1]);
    if (argc > 2 && getchar() == EOF)
        return 2;
    touch_pages();
    doze();
    ask_for_parent();
    call_probed(NULL);
    pthread_t thread;
    if (pthread_create(&thread, NULL, call_probed, NULL) || pthread_join(thread, NULL))
        return 1;
    if (!fork())
        _exit(call_probed(NULL) != NULL);
    return wait(NULL) < 0;
}
