/*
 * What differs between systems, with a file for each. A build may set JL_OS itself, which is how
 * the tests run the files for macOS and the BSDs on Linux.
 */
#ifndef JL_BASE_OS_H
#define JL_BASE_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define JL_OS_LINUX 1
#define JL_OS_MACOS 2
#define JL_OS_FREEBSD 3
#define JL_OS_NETBSD 4
#define JL_OS_OPENBSD 5
#define JL_OS_DRAGONFLY 6
#define JL_OS_OTHER 7

#if defined(JL_OS)
#elif defined(__linux__)
#define JL_OS JL_OS_LINUX
#elif defined(__APPLE__)
#define JL_OS JL_OS_MACOS
#elif defined(__FreeBSD__)
#define JL_OS JL_OS_FREEBSD
#elif defined(__NetBSD__)
#define JL_OS JL_OS_NETBSD
#elif defined(__OpenBSD__)
#define JL_OS JL_OS_OPENBSD
#elif defined(__DragonFly__)
#define JL_OS JL_OS_DRAGONFLY
#else
#define JL_OS JL_OS_OTHER
#endif

#define JL_OS_IS_BSD (JL_OS >= JL_OS_FREEBSD && JL_OS <= JL_OS_DRAGONFLY)

/*
 * For small functions on the way to a frequent system call. The kernel clears the CPU's prediction
 * of returns, so each frame that is open across the call costs a misprediction.
 */
#define JL_AROUND_SYSTEM_CALL __attribute__((always_inline)) static inline

/* How a profiler learns that a process has a jitdump. */
enum jl_dump_discovery {
    JL_DUMP_UNSUPPORTED,
    JL_DUMP_BY_MAPPING, /* it sees an executable mapping of the file */
    JL_DUMP_BY_OPEN     /* it intercepts open() */
};

struct jl_os {
    enum jl_dump_discovery dump_discovery;
    size_t longest_dump_path; /* that a profiler will accept; 0: any */
};

extern const struct jl_os jl_os;

struct jl_process_start {
    uint64_t identity;  /* the same for all the process's life; differs if its pid is reused */
    uint64_t wall_time; /* nanoseconds since 1970, never later than the truth */
};

/* False if the system will not say. */
bool jl_os_process_start(struct jl_process_start *start);

/* Whether the program gained rights at exec, so that its environment cannot be trusted. */
bool jl_os_is_privileged(void);

/* These are safe in a signal handler, but may change errno. */
uint32_t jl_os_thread_id(void); /* as profilers number threads */
uint64_t jl_os_dump_time(void); /* nanoseconds, on the clock that profilers expect in a jitdump */
bool jl_os_page_is_readable(uintptr_t page); /* a multiple of JL_SMALLEST_PAGE */

/* The rest is the same everywhere. */

enum {
    JL_SMALLEST_PAGE = 4096
};

JL_AROUND_SYSTEM_CALL bool jl_os_is_readable(uintptr_t address, size_t size)
{
    uintptr_t last = (address + size - 1) / JL_SMALLEST_PAGE;
    for (uintptr_t page = address / JL_SMALLEST_PAGE; size && page <= last; page++) {
        if (!page || !jl_os_page_is_readable(page * JL_SMALLEST_PAGE))
            return false;
    }
    return true;
}

/* A jl_os_page_is_readable() that needs only POSIX. */
bool jl_os_page_reads_as_path(uintptr_t page);

static inline uint64_t jl_os_nanoseconds(int64_t seconds, int64_t nanoseconds)
{
    return (uint64_t)seconds * 1000000000 + (uint64_t)nanoseconds;
}

uint64_t jl_os_read_clock(clockid_t clock);

#endif
