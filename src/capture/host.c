#include "capture/host.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/array.h"
#include "base/hash.h"
#include "capture/registers.h"
#include "support/clock.h"
#include "support/thread.h"

enum {
    RECORDER_NICENESS = -15
};

struct clock_pair {
    uint64_t ticks, time;
};

/* The tightest of a few tries, in case one is interrupted. */
static struct clock_pair read_both_clocks(uint64_t (*read_tsc)(void))
{
    struct clock_pair best = {0};
    uint64_t least_gap = UINT64_MAX;
    for (int attempt = 0; attempt < 8; attempt++) {
        uint64_t before = read_tsc(), time = jl_now(), gap = read_tsc() - before;
        if (gap < least_gap) {
            least_gap = gap;
            best = (struct clock_pair){before + gap / 2, time};
        }
    }
    return best;
}

/*
 * The kernel's own conversion leads to perf's clock and not to CLOCK_MONOTONIC, and most virtual
 * machines offer none. So it is measured, and gets better as the recording goes on.
 */
void jl_refine_tsc_conversion(struct jl_tsc_conversion *tsc)
{
    enum {
        SHIFT = 30
    };
    static struct clock_pair first;
    uint64_t (*read_tsc)(void) = jl_capture_host()->read_tsc;
    if (!read_tsc)
        return;
    if (!first.time)
        first = read_both_clocks(read_tsc);
    struct clock_pair last;
    do
        last = read_both_clocks(read_tsc);
    while (last.time - first.time < JL_MILLISECOND / 4);
    if (last.ticks <= first.ticks)
        return;
    double rate = (double)(last.time - first.time) / (double)(last.ticks - first.ticks);
    uint64_t mult = (uint64_t)(rate * (1 << SHIFT));
    uint64_t scaled =
        (last.ticks >> SHIFT) * mult + ((last.ticks & ((1 << SHIFT) - 1)) * mult >> SHIFT);
    *tsc = (struct jl_tsc_conversion){.shift = SHIFT, .mult = mult, .zero = last.time - scaled};
}

void jl_describe_host(struct jl_source_facts *facts)
{
    static struct utsname system;
    facts->arch = JL_ARCH_HOST;
    facts->is_live = facts->is_monotonic = true;
    facts->unix_time_offset = jl_read_clock(CLOCK_REALTIME) - jl_now();
    facts->kernel_release = uname(&system) == 0 ? system.release : NULL;
    jl_refine_tsc_conversion(&facts->tsc);
}

void jl_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

bool jl_start_quiet_thread(pthread_t *thread, void *(*run)(void *), void *context,
                           struct jl_error *error)
{
    return jl_start_thread(thread, run, context) ||
           JL_FAIL(error, "cannot start a thread: memory or processes are used up");
}

void jl_ask_for_prompt_wakes(void)
{
    /* The first version of struct sched_attr, which only newer C libraries declare. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attr = {0};
    if (syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) != 0 || attr.policy != SCHED_OTHER)
        return;
    attr.runtime = JL_MILLISECOND / 4; /* since Linux 6.12 a shorter slice runs sooner */
    (void)syscall(SYS_sched_setattr, 0, &attr, 0);
    if (!attr.nice) /* else the user has chosen */
        (void)setpriority(PRIO_PROCESS, (id_t)gettid(), RECORDER_NICENESS);
}

uint64_t jl_jittered(uint64_t period)
{
    return period / 2 + jl_hash_word(jl_now()) % JL_MAX(period, UINT64_C(1));
}
