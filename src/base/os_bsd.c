#include "base/os.h"

#if JL_OS_IS_BSD

#include <sys/types.h>

#include <pthread.h>
#include <sys/sysctl.h>
#include <unistd.h>

#if JL_OS == JL_OS_NETBSD
#include <lwp.h>
#elif JL_OS != JL_OS_OPENBSD
#include <pthread_np.h>
#include <sys/user.h>
#endif

const struct jl_os jl_os = {.dump_discovery = JL_DUMP_BY_MAPPING};

bool jl_os_process_start(struct jl_process_start *start)
{
#if JL_OS == JL_OS_FREEBSD
    struct kinfo_proc process;
    int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid()};
    size_t size = sizeof process;
    if (sysctl(name, 4, &process, &size, NULL, 0) != 0 || size != sizeof process)
        return false;
    start->wall_time = jl_os_nanoseconds(process.ki_start.tv_sec, process.ki_start.tv_usec * 1000L);
#elif JL_OS == JL_OS_NETBSD
    struct kinfo_proc2 process;
    int name[] = {CTL_KERN, KERN_PROC2, KERN_PROC_PID, getpid(), sizeof process, 1};
    size_t size = sizeof process;
    if (sysctl(name, 6, &process, &size, NULL, 0) != 0 || size != sizeof process)
        return false;
    start->wall_time = jl_os_nanoseconds(process.p_ustart_sec, process.p_ustart_usec * 1000L);
#else
    start->wall_time = 0;
#endif
    start->identity = start->wall_time;
    return start->wall_time != 0;
}

bool jl_os_is_privileged(void)
{
    return issetugid() != 0;
}

uint32_t jl_os_thread_id(void)
{
#if JL_OS == JL_OS_NETBSD
    return (uint32_t)_lwp_self();
#elif JL_OS == JL_OS_OPENBSD
    return (uint32_t)getthrid();
#else
    return (uint32_t)pthread_getthreadid_np();
#endif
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
