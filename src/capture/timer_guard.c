#include "capture/timer_guard.h"

#include "capture/perf_ring.h"

void jl_guard_creators_timer(const struct jl_live_threads *threads,
                             const struct jl_live_thread *child)
{
    /* If the creator is not in the table, its id may be a stranger's by now. */
    struct jl_live_thread *creator = jl_live_thread(threads, child->creator);
    if (!creator || creator->timer_guard >= 0)
        return;
    struct perf_event_attr attr = jl_perf_idle_attr();
    creator->timer_guard = jl_perf_open(&attr, (int)creator->tid, -1, 0);
}
