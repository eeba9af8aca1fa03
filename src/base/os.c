#include "base/os.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

uint64_t jl_os_read_clock(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return jl_os_nanoseconds(time.tv_sec, time.tv_nsec);
}

/* The kernel copies a path in before it looks at the descriptor, and none is longer than a page. */
bool jl_os_page_reads_as_path(uintptr_t page)
{
    return faccessat(-1, (const char *)page, F_OK, 0) == 0 || errno != EFAULT;
}

#if JL_OS == JL_OS_OTHER

const struct jl_os jl_os = {.dump_discovery = JL_DUMP_UNSUPPORTED};

bool jl_os_process_start(struct jl_process_start *start)
{
    (void)start;
    return false;
}

bool jl_os_is_privileged(void)
{
    return getuid() != geteuid() || getgid() != getegid();
}

uint32_t jl_os_thread_id(void)
{
    return (uint32_t)getpid();
}

uint64_t jl_os_dump_time(void)
{
    return jl_os_read_clock(CLOCK_MONOTONIC);
}

bool jl_os_page_is_readable(uintptr_t page)
{
    return jl_os_page_reads_as_path(page);
}

#endif
