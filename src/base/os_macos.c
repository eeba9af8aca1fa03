#include "base/os.h"

#if JL_OS == JL_OS_MACOS

#include <pthread.h>
#include <sys/sysctl.h>
#include <unistd.h>

/* samply sends the path to its recorder in a message of fixed size. */
const struct jl_os jl_os = {.dump_discovery = JL_DUMP_BY_OPEN, .longest_dump_path = 244};

bool jl_os_process_start(struct jl_process_start *start)
{
    int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid()};
    struct kinfo_proc process;
    size_t size = sizeof process;
    if (sysctl(name, 4, &process, &size, NULL, 0) != 0 || size != sizeof process)
        return false;
    struct timeval time = process.kp_proc.p_starttime;
    start->identity = start->wall_time = jl_os_nanoseconds(time.tv_sec, time.tv_usec * 1000L);
    return true;
}

bool jl_os_is_privileged(void)
{
    return issetugid() != 0;
}

uint32_t jl_os_thread_id(void)
{
    uint64_t id = 0;
    pthread_threadid_np(NULL, &id);
    return (uint32_t)id;
}

/* samply's clock. CLOCK_MONOTONIC goes on during sleep here, so it runs ahead. */
uint64_t jl_os_dump_time(void)
{
    return jl_os_read_clock(CLOCK_UPTIME_RAW);
}

bool jl_os_page_is_readable(uintptr_t page)
{
    return jl_os_page_reads_as_path(page);
}

#endif
