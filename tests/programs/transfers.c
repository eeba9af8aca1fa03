/*
 * Large transfers by every kind of call. Each must move all its bytes, in order, and keep the
 * registers. "transfers ROUNDS [MILLISECONDS]" prints the calls that did not, and gets an ignored
 * signal that often. "transfers MODE" is below.
 */
#include <fcntl.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

enum {
    SIZE = 4 << 20,
    MESSAGES = 1024,
    TERMINAL_SIZE = 256 << 10
};

static unsigned char sent[SIZE], received[SIZE];
static int ends[2], stored, rounds;
static size_t size;
static const char *name;

static void check(int is_right, const char *what)
{
    if (!is_right)
        printf("%s: %s\n", name, what);
}

static FRAME long call(long number, long a, long b, long c, long d, long e, long f)
{
    /* After small calls the tracer no longer watches, so it interrupts this one. */
    for (int i = 0; i < 10; i++)
        getppid();
#ifdef __aarch64__
    register long result __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                         x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f,
                         x7 __asm__("x7") = 77, x8 __asm__("x8") = number;
    __asm__ volatile("svc 0"
                     : "+r"(result), "+r"(x1), "+r"(x2), "+r"(x3), "+r"(x4), "+r"(x5), "+r"(x7),
                       "+r"(x8)
                     :
                     : "memory");
    bool is_kept = x1 == b && x2 == c && x3 == d && x4 == e && x5 == f && x7 == 77 && x8 == number;
#else
    long result = number, rdi = a, rsi = b, rdx = c;
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(result), "+D"(rdi), "+S"(rsi), "+d"(rdx), "+r"(r10), "+r"(r8), "+r"(r9)
                     :
                     : "rcx", "r11", "memory");
    bool is_kept = rdi == a && rsi == b && rdx == c && r10 == d && r8 == e && r9 == f;
#endif
    long moved = result;
    check(is_kept, "registers changed");
    return moved;
}

static long transfer(long number, int fd, unsigned char *bytes, int flags)
{
    struct iovec parts[] = {{bytes, 1000},
                            {bytes, 0},
                            {bytes + 1000, size / 2},
                            {bytes + 1000 + size / 2, size / 2 - 1000}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
    long offset = 0, out_offset = 0;
    switch (number) {
    case SYS_getrandom:
        return call(number, (long)bytes, (long)size, 0, 0, 0, 0);
    case SYS_readv:
    case SYS_writev:
        return call(number, fd, (long)parts, 4, 0, 0, 0);
    case SYS_recvmsg:
    case SYS_sendmsg:
        return call(number, fd, (long)&message, flags, 0, 0, 0);
    case SYS_sendfile:
        return call(number, fd, stored, (long)&offset, (long)size, 0, 0);
    case SYS_copy_file_range:
        return call(number, stored, (long)&offset, fd, (long)&out_offset, (long)size, 0);
    default:
        return call(number, fd, (long)bytes, (long)size, flags, 0, 0);
    }
}

static void *drain(void *unused)
{
    for (int round = 0; round < rounds; round++) {
        size_t done = 0;
        for (ssize_t got; done < size && (got = read(ends[0], received + done, size - done)) > 0;)
            done += (size_t)got;
        check(done == size && !memcmp(sent, received, size), "other bytes arrived");
    }
    return unused;
}

static void *feed(void *unused)
{
    for (size_t done = 0; done < size * (size_t)rounds; done += 4096)
        if (write(ends[1], sent + done % size, 4096) != 4096)
            break;
    return unused;
}

static void repeat(const char *title, long number, int fd, unsigned char *bytes, int flags,
                   void *(*peer)(void *))
{
    pthread_t thread;
    name = title;
    if (peer)
        pthread_create(&thread, NULL, peer, NULL);
    for (int round = 0; round < rounds; round++) {
        long moved = transfer(number, fd, bytes, flags);
        check(moved == (long)size, "cut short");
        check(peer != feed || !memcmp(sent, received, size), "other bytes arrived");
        if (moved != (long)size)
            exit(1);
    }
    if (peer)
        pthread_join(thread, NULL);
}

static void *send_datagrams(void *unused)
{
    static struct mmsghdr messages[MESSAGES];
    static struct iovec parts[MESSAGES];
    for (size_t i = 0; i < MESSAGES; i++) {
        parts[i] = (struct iovec){sent + i * (SIZE / MESSAGES), SIZE / MESSAGES};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &parts[i], .msg_iovlen = 1};
    }
    for (int round = 0; round < rounds; round++)
        if (call(SYS_sendmmsg, ends[1], (long)messages, MESSAGES, 0, 0, 0) != MESSAGES)
            exit(puts("sendmmsg: cut short"));
    return unused;
}

static void exchange_datagrams(void)
{
    static struct mmsghdr messages[MESSAGES];
    static struct iovec parts[MESSAGES];
    for (size_t i = 0; i < MESSAGES; i++) {
        parts[i] = (struct iovec){received + i * (SIZE / MESSAGES), SIZE / MESSAGES};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &parts[i], .msg_iovlen = 1};
    }
    pthread_t thread;
    name = "datagrams";
    socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
    pthread_create(&thread, NULL, send_datagrams, NULL);
    for (int round = 0; round < rounds; round++) {
        if (call(SYS_recvmmsg, ends[0], (long)messages, MESSAGES, 0, 0, 0) != MESSAGES)
            exit(puts("recvmmsg: cut short"));
        check(!memcmp(sent, received, SIZE), "other bytes arrived");
    }
    pthread_join(thread, NULL);
}

static void try_every_call(void)
{
    int copy = memfd_create("copy", 0);
    repeat("getrandom", SYS_getrandom, 0, received, 0, NULL);
    repeat("read", SYS_read, open("/dev/urandom", O_RDONLY), received, 0, NULL);
    repeat("readv", SYS_readv, open("/dev/zero", O_RDONLY), received, 0, NULL);
    repeat("copy_file_range", SYS_copy_file_range, copy, NULL, 0, NULL);
    repeat("sendfile to a file", SYS_sendfile, copy, NULL, 0, NULL);
    check(pipe(ends) == 0, "no pipe");
    repeat("write", SYS_write, ends[1], sent, 0, drain);
    repeat("writev", SYS_writev, ends[1], sent, 0, drain);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    repeat("send", SYS_sendto, ends[1], sent, MSG_NOSIGNAL, drain);
    repeat("sendmsg", SYS_sendmsg, ends[1], sent, 0, drain);
    repeat("sendfile", SYS_sendfile, ends[1], NULL, 0, drain);
    repeat("recv", SYS_recvfrom, ends[0], received, MSG_WAITALL, feed);
    repeat("recvmsg", SYS_recvmsg, ends[0], received, MSG_WAITALL, feed);
    exchange_datagrams();
    struct termios raw = {0};
    cfmakeraw(&raw);
    check(openpty(&ends[0], &ends[1], NULL, &raw, NULL) == 0, "no terminal");
    size = TERMINAL_SIZE;
    repeat("terminal", SYS_write, ends[1], sent, 0, drain);
}

/* Each of these is short by nature, and a call for the rest would block for ever or take too much.
 */
static void keep_short_counts(void)
{
    int datagrams[2], room;
    name = "short by nature";
    check(pipe(ends) == 0 && socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams) == 0, "no pipe");
    room = fcntl(ends[0], F_GETPIPE_SZ);
    for (double end = milliseconds_on(CLOCK_THREAD_CPUTIME_ID) + 100;
         milliseconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
        check(transfer(SYS_sendfile, ends[1], NULL, 0) == room, "sendfile");
        check(transfer(SYS_read, ends[0], received, 0) == room, "read");
        check(write(ends[1], sent, (size_t)room) == room, "write");
        check(call(SYS_splice, ends[0], 0, stored, (long)&(long){0}, SIZE, 0) == room, "splice");
        for (int i = 0; i < 2; i++)
            send(datagrams[1], sent, 50000, 0);
        for (int i = 0; i < 2; i++)
            check(transfer(SYS_recvfrom, datagrams[0], received, MSG_WAITALL) == 50000, "recv");
    }
}

static void do_nothing(int number)
{
    (void)number;
}

/* One write to standard output. SIGUSR1 is caught. */
static void write_once(void)
{
    signal(SIGUSR1, do_nothing);
    fprintf(stderr, "%d\n", getpid());
    fprintf(stderr, "wrote %ld\n", transfer(SYS_write, STDOUT_FILENO, sent, 0));
}

int main(int argc, char **argv)
{
    size = SIZE;
    for (size_t i = 0; i < SIZE; i++)
        sent[i] = (unsigned char)(i % 251);
    stored = memfd_create("stored", 0);
    if (argc < 2 || write(stored, sent, SIZE) != SIZE)
        return 2;
    if (argc > 2) {
        signal(SIGALRM, SIG_IGN);
        /* An ignored signal wakes a thread only if it is traced. */
        timer_t timer;
        struct sigevent event = {
            .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM, ._sigev_un._tid = gettid()};
        timer_create(CLOCK_MONOTONIC, &event, &timer);
        struct timespec period = {0, atol(argv[2]) * 1000000};
        timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    }
    rounds = atoi(argv[1]);
    if (rounds)
        try_every_call();
    else if (!strcmp(argv[1], "short"))
        keep_short_counts();
    else
        write_once();
    return 0;
}
