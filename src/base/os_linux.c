#include "base/os.h"

#if JL_OS == JL_OS_LINUX

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"

const struct jl_os jl_os = {.dump_discovery = JL_DUMP_BY_MAPPING};

/* qemu-user makes up /proc/self/stat, with another start for each thread. It leaves this alone. */
static int open_process_stat(void)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/self/task/%ld/stat", (long)getpid());
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    /* The /proc of another pid namespace has other numbers. */
    return descriptor >= 0 ? descriptor : open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
}

static bool read_start_ticks(uint64_t *ticks)
{
    enum {
        FIELDS_FROM_NAME_TO_START = 20
    };
    char text[1024];
    int descriptor = open_process_stat();
    if (descriptor < 0)
        return false;
    ssize_t length = read(descriptor, text, sizeof text - 1);
    close(descriptor);
    text[length > 0 ? length : 0] = '\0';

    const char *field = strrchr(text, ')');
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
        field = strchr(field + 1, ' ');
    *ticks = field ? strtoull(field, NULL, 10) : 0;
    return *ticks != 0;
}

bool jl_os_process_start(struct jl_process_start *start)
{
    uint64_t ticks;
    long ticks_per_second = sysconf(_SC_CLK_TCK);
    if (ticks_per_second <= 0 || !read_start_ticks(&ticks))
        return false;
    uint64_t now = jl_os_read_clock(CLOCK_REALTIME);
    uint64_t boot_time = now - jl_os_read_clock(CLOCK_BOOTTIME);
    start->identity = jl_hash_word(ticks);
    start->wall_time = boot_time + ticks * (uint64_t)(1000000000 / ticks_per_second);
    return true;
}

bool jl_os_is_privileged(void)
{
    return getauxval(AT_SECURE) != 0;
}

uint32_t jl_os_thread_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

uint64_t jl_os_dump_time(void)
{
    return jl_os_read_clock(CLOCK_MONOTONIC);
}

/* The cheapest call that reads memory, and one that sandboxes allow: it fails either way. */
bool jl_os_page_is_readable(uintptr_t page)
{
    enum {
        NO_SUCH_OPERATION = -1
    };
    return syscall(SYS_rt_sigprocmask, NO_SUCH_OPERATION, page, NULL, (size_t)_NSIG / 8) == 0 ||
           errno != EFAULT;
}

#endif
