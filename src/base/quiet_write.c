#include "base/quiet_write.h"

#include <sys/resource.h>

bool jl_file_size_limit(uint64_t *limit)
{
    struct rlimit limits;
    bool is_limited = getrlimit(RLIMIT_FSIZE, &limits) == 0 && limits.rlim_cur != RLIM_INFINITY;
    *limit = is_limited ? (uint64_t)limits.rlim_cur : UINT64_MAX;
    return is_limited;
}

static void take_pending_signal(int number)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, number);
#if defined(__APPLE__) || defined(__OpenBSD__)
    sigwait(&signals, &number); /* there is no sigtimedwait() */
#else
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) < 0 && errno == EINTR)
        continue;
#endif
}

/* One that was pending before is the host's own, and stays. */
void jl_discard_write_signals(const struct jl_held_signals *held)
{
    static const int raised[] = {SIGXFSZ, SIGPIPE};
    int saved_errno = errno;
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < sizeof raised / sizeof *raised; i++) {
        if (sigismember(&pending, raised[i]) && !sigismember(&held->formerly_pending, raised[i]))
            take_pending_signal(raised[i]);
    }
    errno = saved_errno;
}
