#include "capture/timer_guard.h"

#include <unistd.h>

#include "capture/perf_ring.h"
#include "support/must.h"

static void guard_creator(struct jl_timer_guard *guard, uint32_t tid)
{
    if (jl_map_get(&guard->descriptors, tid))
        return;
    struct perf_event_attr attr = jl_perf_idle_attr();
    int descriptor = jl_perf_open(&attr, (int)tid, -1, 0);
    if (descriptor >= 0)
        JL_MUST(jl_map_put(&guard->descriptors, tid, (uint64_t)descriptor + 1));
}

void jl_timer_guard_follow(struct jl_timer_guard *guard, const struct jl_roster *roster,
                           const struct jl_event *event)
{
    if (event->kind == JL_EVENT_FORK && event->fork.parent_tid)
        JL_MUST(jl_map_put(&guard->creators, event->tid, event->fork.parent_tid));
    if (event->kind != JL_EVENT_EXIT)
        return;
    uint32_t creator = (uint32_t)jl_map_get(&guard->creators, event->tid);
    if (jl_map_get(&roster->threads, creator)) /* else the number may be a stranger's by now */
        guard_creator(guard, creator);
    jl_map_remove(&guard->creators, event->tid);
    uint64_t descriptor = jl_map_get(&guard->descriptors, event->tid);
    if (descriptor)
        close((int)descriptor - 1);
    jl_map_remove(&guard->descriptors, event->tid);
}

void jl_timer_guard_deinit(struct jl_timer_guard *guard)
{
    for (size_t slot = 0; slot < guard->descriptors.capacity; slot++)
        if (guard->descriptors.slots[slot].value)
            close((int)guard->descriptors.slots[slot].value - 1);
    jl_map_deinit(&guard->creators);
    jl_map_deinit(&guard->descriptors);
}
