#include "capture/ptrace/timeouts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "support/clock.h"
#include "support/proc_files.h"
#include "support/remote_memory.h"

/* These are newer than some C libraries. */
enum {
    PIDFD_OPEN = 434,
    PIDFD_GETFD = 438,
    EPOLL_PWAIT2 = 441,
    PIDFD_OF_THREAD = O_EXCL
};

static const struct timed_call {
    uint64_t number;
    unsigned timeout_argument; /* counted from 0 */
    bool is_milliseconds;      /* otherwise the argument points to a timespec */
    int timeout_result;
} timed_calls[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, 3, true, 0},
#endif
    {SYS_epoll_pwait, 3, true, 0},       {EPOLL_PWAIT2, 3, false, 0},
    {SYS_semtimedop, 3, false, -EAGAIN}, {SYS_rt_sigtimedwait, 2, false, -EAGAIN},
    {SYS_io_getevents, 4, false, 0},
};

static const struct socket_call {
    uint64_t number;
    int option;
    unsigned socket_argument;
} socket_calls[] = {
    {SYS_read, SO_RCVTIMEO},     {SYS_readv, SO_RCVTIMEO},     {SYS_preadv2, SO_RCVTIMEO},
    {SYS_recvfrom, SO_RCVTIMEO}, {SYS_recvmsg, SO_RCVTIMEO},   {SYS_recvmmsg, SO_RCVTIMEO},
    {SYS_accept, SO_RCVTIMEO},   {SYS_accept4, SO_RCVTIMEO},   {SYS_splice, SO_RCVTIMEO},
    {SYS_write, SO_SNDTIMEO},    {SYS_writev, SO_SNDTIMEO},    {SYS_pwritev2, SO_SNDTIMEO},
    {SYS_sendto, SO_SNDTIMEO},   {SYS_sendmsg, SO_SNDTIMEO},   {SYS_sendmmsg, SO_SNDTIMEO},
    {SYS_connect, SO_SNDTIMEO},  {SYS_splice, SO_SNDTIMEO, 2}, {SYS_sendfile, SO_SNDTIMEO},
};

static const struct timed_call *find_timed_call(uint64_t number)
{
    for (size_t i = 0; i < JL_COUNT_OF(timed_calls); i++)
        if (timed_calls[i].number == number)
            return &timed_calls[i];
    return NULL;
}

bool jl_has_timeout_argument(uint64_t number)
{
    return find_timed_call(number) != NULL;
}

static uint64_t length_of(struct timespec timeout)
{
    return timeout.tv_sec > INT32_MAX ? 0 : jl_nanoseconds(timeout);
}

static uint64_t length_in_argument(uint32_t tid, uint64_t argument, bool is_milliseconds)
{
    if (is_milliseconds)
        return (int)argument > 0 ? (uint32_t)argument * JL_MILLISECOND : 0;
    struct timespec timeout;
    return jl_remote_read(tid, argument, &timeout, sizeof timeout) == sizeof timeout
               ? length_of(timeout)
               : 0;
}

/* Returns a descriptor of our own, or -1. Other files are left alone, as closing may flush them. */
static int duplicate_socket(uint32_t tid, int fd)
{
    char link[48];
    struct stat wanted, got;
    snprintf(link, sizeof link, "/proc/%u/fd/%d", tid, fd);
    if (stat(link, &wanted) != 0 || !S_ISSOCK(wanted.st_mode))
        return -1;
    int owner = (int)syscall(PIDFD_OPEN, tid, PIDFD_OF_THREAD);
    if (owner < 0) /* before Linux 6.9; a thread's descriptors are nearly always its process's */
        owner = (int)syscall(PIDFD_OPEN, jl_read_thread_status(tid).pid, 0);
    if (owner < 0)
        return -1;
    int copy = (int)syscall(PIDFD_GETFD, owner, fd, 0);
    close(owner);
    if (copy < 0 || (fstat(copy, &got) == 0 && got.st_ino == wanted.st_ino))
        return copy;
    close(copy);
    return -1;
}

static struct jl_call_timeout timeout_of_socket(uint32_t tid, int fd,
                                                const struct socket_call *call)
{
    int copy = duplicate_socket(tid, fd), domain = AF_UNIX;
    if (copy < 0)
        return (struct jl_call_timeout){0};
    struct timeval timeout = {0};
    (void)getsockopt(copy, SOL_SOCKET, call->option, &timeout, &(socklen_t){sizeof timeout});
    (void)getsockopt(copy, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    close(copy);
    return (struct jl_call_timeout){
        length_of((struct timespec){timeout.tv_sec, timeout.tv_usec * 1000}),
        call->number == SYS_connect && domain != AF_UNIX ? -EINPROGRESS : -EAGAIN};
}

struct jl_call_timeout jl_timeout_of(uint32_t tid, const struct jl_syscall *call)
{
    const struct timed_call *timed = find_timed_call(call->number);
    if (timed)
        return (struct jl_call_timeout){length_in_argument(tid,
                                                           call->arguments[timed->timeout_argument],
                                                           timed->is_milliseconds),
                                        timed->timeout_result};
    struct jl_call_timeout timeout = {0};
    for (size_t i = 0; i < JL_COUNT_OF(socket_calls) && !timeout.length; i++) {
        const struct socket_call *known = &socket_calls[i];
        if (known->number == call->number)
            timeout = timeout_of_socket(tid, (int)call->arguments[known->socket_argument], known);
    }
    return timeout;
}
