/*
 * woken_calls timeouts: waits on sockets with a timeout, while ignored signals come.
 * woken_calls hidden: makes long transfers as a process that is not dumpable.
 * Prints each call that did not end as it does in a process that is not traced.
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "burn.h"

enum {
    TIMEOUT_MILLISECONDS = 100,
    CLOCK_TICK_MILLISECONDS = 10
};

static char buffer[4 << 20];

#define EXPECT(condition) ((condition) ? 0 : printf("%s: %m\n", #condition))
#define EXPECT_TIMEOUT(condition)                                                  \
    do {                                                                           \
        double start = milliseconds_on(CLOCK_MONOTONIC);                           \
        EXPECT((condition) && milliseconds_on(CLOCK_MONOTONIC) - start >=          \
                                  TIMEOUT_MILLISECONDS - CLOCK_TICK_MILLISECONDS); \
    } while (0)

/* If a timeout began again at each of these, its call would never end. */
static void start_ignored_signals(void)
{
    pid_t parent = getpid();
    if (fork())
        return;
    while (getppid() == parent && kill(parent, SIGWINCH) == 0)
        usleep(5000);
    _exit(0);
}

static int with_timeout(int fd, int option)
{
    struct timeval timeout = {.tv_usec = TIMEOUT_MILLISECONDS * 1000};
    setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof timeout);
    return fd;
}

static void wait_for_data(void)
{
    int pair[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    int in = with_timeout(pair[0], SO_RCVTIMEO), out = with_timeout(pair[1], SO_SNDTIMEO);
    struct iovec all = {buffer, sizeof buffer};
    EXPECT_TIMEOUT(read(in, buffer, 1) < 0 && errno == EAGAIN);
    EXPECT(write(out, buffer, 3) == 3);
    EXPECT_TIMEOUT(recv(in, buffer, 9, MSG_WAITALL) == 3);
    EXPECT_TIMEOUT(writev(out, &all, 1) > 0);
    EXPECT_TIMEOUT(send(out, buffer, sizeof buffer, 0) < 0 && errno == EAGAIN);
}

static void wait_for_connections(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *name = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int server = with_timeout(socket(AF_INET, SOCK_STREAM, 0), SO_RCVTIMEO);
    EXPECT(!bind(server, name, size) && !listen(server, 0) && !getsockname(server, name, &size));
    EXPECT_TIMEOUT(accept(server, NULL, NULL) < 0 && errno == EAGAIN);
    EXPECT(connect(socket(AF_INET, SOCK_STREAM, 0), name, size) == 0); /* fills the backlog */
    int client = with_timeout(socket(AF_INET, SOCK_STREAM, 0), SO_SNDTIMEO);
    EXPECT_TIMEOUT(connect(client, name, size) < 0 && errno == EINPROGRESS);
}

static void transfer_hidden(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    burn(100);
    int source = open("/dev/urandom", O_RDONLY), ends[2];
    for (int i = 0; i < 5; i++)
        EXPECT(read(source, buffer, sizeof buffer) == sizeof buffer);
    start_ignored_signals();
    EXPECT(pipe(ends) == 0);
    if (!fork()) {
        close(ends[1]);
        while (read(ends[0], buffer, 4096) > 0)
            continue;
        _exit(0);
    }
    for (int i = 0; i < 10; i++)
        EXPECT(write(ends[1], buffer, sizeof buffer) == sizeof buffer);
    EXPECT_TIMEOUT(
        epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, TIMEOUT_MILLISECONDS) == 0);
    prctl(PR_SET_DUMPABLE, 1);
    burn(100);
}

int main(int count, char **arguments)
{
    alarm(30);
    if (count > 1 && strcmp(arguments[1], "hidden") == 0) {
        transfer_hidden();
        return 0;
    }
    start_ignored_signals();
    wait_for_data();
    wait_for_connections();
    return 0;
}
