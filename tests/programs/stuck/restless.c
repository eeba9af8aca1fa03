/*
 * Threads that go in and out of the calls that a stop would disturb, and two that stay in them. At
 * the end of its input it prints how many calls failed or came back early.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

static atomic_int disturbed;
static int stream[2];

static void *poll_for(void *milliseconds)
{
    int set = epoll_create1(0);
    for (struct epoll_event event;;) {
        for (volatile int turn = 0; turn < 300000; turn++)
            continue;
        disturbed += epoll_wait(set, &event, 1, (int)(long)milliseconds) != 0;
    }
}

static void *receive_nothing(void *unused)
{
    int ends[2];
    char byte;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){9999}, sizeof(struct timeval));
    recv(ends[0], &byte, 1, 0);
    disturbed++;
    return unused;
}

static void *transfer(void *sends)
{
    static char bytes[2][1 << 20];
    for (ssize_t size = sizeof bytes[0];;)
        disturbed += (sends ? send(stream[0], bytes[0], sizeof bytes[0], 0)
                            : recv(stream[1], bytes[1], sizeof bytes[1], MSG_WAITALL)) != size;
}

int main(void)
{
    pthread_t thread;
    socketpair(AF_UNIX, SOCK_STREAM, 0, stream);
    pthread_create(&thread, NULL, poll_for, (void *)-1L);
    pthread_create(&thread, NULL, poll_for, (void *)1L);
    pthread_create(&thread, NULL, receive_nothing, NULL);
    pthread_create(&thread, NULL, transfer, NULL);
    pthread_create(&thread, NULL, transfer, stream);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    printf("%d disturbed\n", disturbed);
}
