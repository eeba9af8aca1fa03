#include "capture/ptrace/transfers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/major.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/array.h"
#include "support/proc_files.h"
#include "support/remote_memory.h"

enum {
    MAX_TRANSFER = 0x7ffff000, /* the kernel moves no more in one call */
    NONE = -1
};

/* With any of these a short count is the call's own, or two calls differ from one. */
#define SPECIAL_FLAGS                                                                             \
    (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_TRUNC | MSG_ERRQUEUE | MSG_FASTOPEN | MSG_ZEROCOPY | \
     MSG_WAITFORONE)

enum file_kind {
    OTHER,
    HIDDEN, /* the process is not dumpable */
    STORED, /* a regular file or a disk: only a fatal signal cuts its reads and writes */
    PIPE,
    STREAM,
    OTHER_SOCKET,
    TERMINAL,
    ENDLESS /* /dev/zero, /dev/urandom and the like */
};

static enum file_kind kind_of_socket(const char *link)
{
    static const char *const streams[] = {"TCP", "TCPv6", "MPTCP", "MPTCPv6", "UNIX-STREAM"};
    char protocol[32] = "";
    (void)getxattr(link, "system.sockprotoname", protocol, sizeof protocol - 1);
    for (size_t i = 0; i < JL_COUNT_OF(streams); i++)
        if (!strcmp(protocol, streams[i]))
            return STREAM;
    return OTHER_SOCKET;
}

static enum file_kind kind_of_device(dev_t device)
{
    unsigned driver = major(device);
    if (driver == MEM_MAJOR) {
        enum {
            ZERO = 5,
            FULL = 7,
            RANDOM = 8,
            URANDOM = 9
        };
        unsigned which = minor(device);
        return which == ZERO || which == FULL || which == RANDOM || which == URANDOM ? ENDLESS
                                                                                     : OTHER;
    }
    bool is_pty = driver - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
    return is_pty || driver == TTY_MAJOR || driver == TTYAUX_MAJOR ? TERMINAL : OTHER;
}

static enum file_kind kind_of(uint32_t tid, uint64_t fd)
{
    char link[48];
    struct stat status;
    snprintf(link, sizeof link, "/proc/%u/fd/%u", tid, (unsigned)fd);
    if (stat(link, &status) != 0)
        return errno == EACCES ? HIDDEN : OTHER;
    switch (status.st_mode & S_IFMT) {
    case S_IFREG:
    case S_IFBLK:
        return STORED;
    case S_IFIFO:
        return PIPE;
    case S_IFSOCK:
        return kind_of_socket(link);
    case S_IFCHR:
        return kind_of_device(status.st_rdev);
    default:
        return OTHER;
    }
}

bool jl_transfers_are_visible(uint32_t tid)
{
    /* One look-up meets both checks: the mode of the folder, and the right to follow its links. */
    char path[48], first;
    snprintf(path, sizeof path, "/proc/%u/fd/../exe", tid);
    return readlink(path, &first, 1) > 0 || errno != EACCES;
}

static bool is_blocking(uint32_t tid, uint64_t fd)
{
    static const char label[] = "flags:";
    char name[32], text[128];
    snprintf(name, sizeof name, "fdinfo/%u", (unsigned)fd);
    const char *flags =
        jl_thread_file_read(tid, tid, name, text, sizeof text) ? strstr(text, label) : NULL;
    return flags && !(strtoul(flags + strlen(label), NULL, 8) & O_NONBLOCK);
}

static bool read_memory(uint32_t tid, uint64_t address, void *out, size_t size)
{
    return jl_remote_read(tid, address, out, size) == size;
}

struct cut_call {
    uint32_t tid;
    const uint64_t *arguments;
    uint64_t done;
    const struct transfer *transfer;
};

struct transfer {
    uint64_t number;
    /* next begins as a copy of the call. */
    uint64_t (*plan)(const struct cut_call *cut, struct jl_syscall *next);
    uint64_t plain_number; /* the call that does the same with one buffer */
    int flags_position;
};

static uint64_t flags_of(const struct cut_call *cut)
{
    int position = cut->transfer->flags_position;
    return position == NONE ? 0 : (uint32_t)cut->arguments[position];
}

/* A read takes what there is, unless the source is endless or it was told to wait for all. */
static bool would_go_on(const struct cut_call *cut)
{
    uint64_t plain = cut->transfer->plain_number, flags = flags_of(cut), fd = cut->arguments[0];
    bool is_plain = plain == SYS_read || plain == SYS_write;
    if (is_plain ? flags != 0 : (flags & SPECIAL_FLAGS) != 0)
        return false;
    if (plain == SYS_recvfrom)
        return (flags & MSG_WAITALL) && kind_of(cut->tid, fd) == STREAM &&
               is_blocking(cut->tid, fd);
    enum file_kind kind = kind_of(cut->tid, fd);
    if (plain == SYS_read || kind == ENDLESS)
        return kind == ENDLESS;
    /* If the write was short of its own accord, the next one only fails or adds to it. */
    if (kind == HIDDEN)
        return true;
    /* No datagram is ever sent in part, so any socket will do. */
    return kind != OTHER && kind != STORED && is_blocking(cut->tid, fd);
}

static uint64_t left_of(uint64_t size, uint64_t done)
{
    size = JL_MIN(size, (uint64_t)MAX_TRANSFER);
    return size - JL_MIN(size, done);
}

static uint64_t plan_plain(const struct cut_call *cut, uint64_t address, uint64_t size,
                           struct jl_syscall *next)
{
    if (!size || !would_go_on(cut))
        return 0;
    *next = (struct jl_syscall){cut->transfer->plain_number,
                                {cut->arguments[0], address, size, flags_of(cut)}};
    return size;
}

static uint64_t plan_buffer(const struct cut_call *cut, struct jl_syscall *next)
{
    return plan_plain(cut, cut->arguments[1] + cut->done, left_of(cut->arguments[2], cut->done),
                      next);
}

static bool read_elements(const struct cut_call *cut, uint64_t address, uint64_t count,
                          struct iovec elements[IOV_MAX])
{
    return count <= IOV_MAX && read_memory(cut->tid, address, elements, count * sizeof *elements);
}

static uint64_t plan_element(const struct cut_call *cut, uint64_t address, uint64_t count,
                             struct jl_syscall *next)
{
    struct iovec elements[IOV_MAX];
    if (!read_elements(cut, address, count, elements))
        return 0;
    uint64_t skipped = cut->done;
    for (size_t i = 0; i < count; skipped -= elements[i++].iov_len) {
        if (skipped < elements[i].iov_len)
            return plan_plain(
                cut, (uintptr_t)elements[i].iov_base + skipped,
                JL_MIN(elements[i].iov_len - skipped, left_of(MAX_TRANSFER, cut->done)), next);
    }
    return 0;
}

static uint64_t plan_vector(const struct cut_call *cut, struct jl_syscall *next)
{
    return plan_element(cut, cut->arguments[1], cut->arguments[2], next);
}

/* Ancillary data is sent with the first byte, but may arrive with any, and then ends the call. */
static uint64_t plan_message(const struct cut_call *cut, struct jl_syscall *next)
{
    struct msghdr message;
    if (!read_memory(cut->tid, cut->arguments[1], &message, sizeof message) ||
        (cut->transfer->plain_number == SYS_recvfrom && message.msg_control))
        return 0;
    return plan_element(cut, (uintptr_t)message.msg_iov, message.msg_iovlen, next);
}

/* On a stream the last message that is counted as sent may lack its end. */
static bool is_last_message_whole(const struct cut_call *cut)
{
    struct mmsghdr last;
    struct iovec elements[IOV_MAX];
    if (!read_memory(cut->tid, cut->arguments[1] + (cut->done - 1) * sizeof last, &last,
                     sizeof last) ||
        !read_elements(cut, (uintptr_t)last.msg_hdr.msg_iov, last.msg_hdr.msg_iovlen, elements))
        return false;
    uint64_t size = 0;
    for (size_t i = 0; i < last.msg_hdr.msg_iovlen; i++)
        size += elements[i].iov_len;
    return size == last.msg_len;
}

static uint64_t plan_messages(const struct cut_call *cut, struct jl_syscall *next)
{
    uint64_t left = left_of(JL_MIN((uint32_t)cut->arguments[2], (uint32_t)IOV_MAX), cut->done);
    if (!left || (flags_of(cut) & SPECIAL_FLAGS) || !is_blocking(cut->tid, cut->arguments[0]))
        return 0;
    /* The fifth argument of recvmmsg is a timeout. */
    if (next->number == SYS_recvmmsg ? cut->arguments[4] != 0 : !is_last_message_whole(cut))
        return 0;
    next->arguments[1] += cut->done * sizeof(struct mmsghdr);
    return next->arguments[2] = left;
}

static uint64_t plan_random(const struct cut_call *cut, struct jl_syscall *next)
{
    next->arguments[0] += cut->done;
    return next->arguments[1] = left_of(cut->arguments[1], cut->done);
}

/* In this and the next two the kernel has moved the offsets on. A pipe takes only what fits. */
static uint64_t plan_sendfile(const struct cut_call *cut, struct jl_syscall *next)
{
    uint64_t left = next->arguments[3] = left_of(cut->arguments[3], cut->done);
    enum file_kind source = left ? kind_of(cut->tid, cut->arguments[1]) : OTHER;
    return (source == STORED || source == ENDLESS) && kind_of(cut->tid, cut->arguments[0]) != PIPE
               ? left
               : 0;
}

static uint64_t plan_copy(const struct cut_call *cut, struct jl_syscall *next)
{
    return next->arguments[4] = left_of(cut->arguments[4], cut->done);
}

/* It would have emptied its pipe, but not have waited for more. */
static uint64_t plan_splice(const struct cut_call *cut, struct jl_syscall *next)
{
    next->arguments[5] |= SPLICE_F_NONBLOCK;
    enum file_kind sink = kind_of(cut->tid, cut->arguments[2]);
    return sink == PIPE || sink == HIDDEN ? 0 : plan_copy(cut, next);
}

/* io_getevents(context, fewest, most, events, timeout) */
static uint64_t plan_completions(const struct cut_call *cut, struct jl_syscall *next)
{
    if (cut->arguments[4] || cut->done >= cut->arguments[1])
        return 0;
    next->arguments[1] -= cut->done;
    next->arguments[3] += cut->done * sizeof(struct io_event);
    return next->arguments[2] -= cut->done;
}

/* The files that go on in a positioned call are endless ones, to which a position means nothing. */
static const struct transfer transfers[] = {
    {SYS_read, plan_buffer, SYS_read, NONE},
    {SYS_pread64, plan_buffer, SYS_read, NONE},
    {SYS_readv, plan_vector, SYS_read, NONE},
    {SYS_preadv, plan_vector, SYS_read, NONE},
    {SYS_preadv2, plan_vector, SYS_read, 5},
    {SYS_write, plan_buffer, SYS_write, NONE},
    {SYS_pwrite64, plan_buffer, SYS_write, NONE},
    {SYS_writev, plan_vector, SYS_write, NONE},
    {SYS_pwritev, plan_vector, SYS_write, NONE},
    {SYS_pwritev2, plan_vector, SYS_write, 5},
    {SYS_recvfrom, plan_buffer, SYS_recvfrom, 3},
    {SYS_recvmsg, plan_message, SYS_recvfrom, 2},
    {SYS_sendto, plan_buffer, SYS_sendto, 3},
    {SYS_sendmsg, plan_message, SYS_sendto, 2},
    {SYS_recvmmsg, plan_messages, .flags_position = 3},
    {SYS_sendmmsg, plan_messages, .flags_position = 3},
    {SYS_getrandom, plan_random},
    {SYS_sendfile, plan_sendfile},
    {SYS_copy_file_range, plan_copy},
    {SYS_splice, plan_splice},
    {SYS_io_getevents, plan_completions},
};

static const struct transfer *find_transfer(uint64_t number)
{
    for (size_t i = 0; i < JL_COUNT_OF(transfers); i++)
        if (transfers[i].number == number)
            return &transfers[i];
    return NULL;
}

bool jl_is_transfer(uint64_t number)
{
    return find_transfer(number) != NULL;
}

uint64_t jl_transfer_next_part(uint32_t tid, const struct jl_syscall *call, uint64_t done,
                               struct jl_syscall *next)
{
    struct cut_call cut = {tid, call->arguments, done, find_transfer(call->number)};
    *next = *call;
    return cut.transfer ? cut.transfer->plan(&cut, next) : 0;
}
