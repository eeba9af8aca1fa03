#include "capture/roster.h"

#include "capture/process_tree.h"
#include "support/must.h"

struct description {
    const struct jl_event_sink *sink;
    struct jl_event event;
};

static void remove_thread(struct jl_roster *roster, uint32_t tid)
{
    uint64_t pid = jl_map_get(&roster->threads, tid);
    if (!pid)
        return;
    jl_map_remove(&roster->threads, tid);
    uint64_t left = jl_map_get(&roster->processes, pid) - 1;
    if (left)
        JL_MUST(jl_map_put(&roster->processes, pid, left));
    else
        jl_map_remove(&roster->processes, pid);
}

static void add_thread(struct jl_roster *roster, uint32_t pid, uint32_t tid)
{
    remove_thread(roster, tid);
    JL_MUST(jl_map_put(&roster->threads, tid, pid));
    JL_MUST(jl_map_put(&roster->processes, pid, jl_map_get(&roster->processes, pid) + 1));
}

static void describe_mapping(void *context, const struct jl_mapping_event *mapping)
{
    struct description *description = context;
    description->event.kind = JL_EVENT_MAPPING;
    description->event.mapping = *mapping;
    description->sink->deliver(description->sink->context, &description->event);
}

static struct jl_event existing(const struct jl_roster *roster, uint32_t pid, uint32_t tid)
{
    return (struct jl_event){.pid = pid, .tid = tid, .time = roster->time, .is_existing = true};
}

static void describe_thread(struct jl_roster *roster, const struct jl_event_sink *sink,
                            uint32_t pid, uint32_t tid)
{
    char name[64];
    if (jl_map_get(&roster->threads, tid) == pid)
        return;
    add_thread(roster, pid, tid);
    if (!jl_thread_file_read(pid, tid, "comm", name, sizeof name))
        return;
    struct jl_event event = existing(roster, pid, tid);
    event.kind = JL_EVENT_NAME;
    event.name.text = name;
    sink->deliver(sink->context, &event);
}

static void describe_threads(struct jl_roster *roster, const struct jl_event_sink *sink,
                             uint32_t pid)
{
    bool needs_mappings = !jl_map_get(&roster->processes, pid);
    struct jl_ids tids = {0};
    jl_list_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        describe_thread(roster, sink, pid, tids.items[i]);
    /* The first thread shows no mappings if it has ended before the others. */
    for (size_t i = 0; i < tids.count && needs_mappings; i++) {
        struct description description = {sink, existing(roster, pid, tids.items[i])};
        needs_mappings =
            !jl_visit_code_mappings(pid, tids.items[i], describe_mapping, &description);
    }
    JL_ARRAY_FREE(&tids);
}

static void introduce(struct jl_roster *roster, const struct jl_event_sink *sink, uint32_t pid,
                      uint32_t tid)
{
    if (!pid || pid == JL_KERNEL_PID || jl_map_get(&roster->threads, tid) == pid)
        return;
    if (!jl_map_get(&roster->processes, pid))
        describe_threads(roster, sink, pid);
    describe_thread(roster, sink, pid, tid);
}

void jl_roster_deliver(struct jl_roster *roster, const struct jl_event_sink *sink,
                       struct jl_event *event)
{
    roster->time = event->time = JL_MAX(event->time, roster->time);
    if (event->kind == JL_EVENT_FORK) {
        introduce(roster, sink, event->fork.parent_pid, event->fork.parent_tid);
        add_thread(roster, event->pid, event->tid);
    } else if (event->kind == JL_EVENT_NAME && event->name.is_exec) {
        add_thread(roster, event->pid, event->tid);
    } else if (event->kind == JL_EVENT_EXIT) {
        remove_thread(roster, event->tid);
    } else if (event->kind == JL_EVENT_MAPPING ||
               (event->kind == JL_EVENT_SAMPLE && event->sample.registers.pc.address)) {
        introduce(roster, sink, event->pid, event->tid);
    }
    sink->deliver(sink->context, event);
}

void jl_roster_survey(struct jl_roster *roster, const struct jl_event_sink *sink,
                      const struct jl_target *target, uint64_t time)
{
    struct jl_ids pids = {0};
    if (target->kind == JL_TARGET_PROCESS)
        jl_list_process_trees(target->pids, target->pid_count, &pids);
    else if (target->kind == JL_TARGET_CGROUP)
        jl_list_cgroup_processes(target->cgroup, &pids);
    else if (target->kind == JL_TARGET_MACHINE)
        jl_list_processes(&pids);
    roster->time = JL_MAX(time, roster->time);
    for (size_t i = 0; i < pids.count; i++)
        describe_threads(roster, sink, pids.items[i]);
    JL_ARRAY_FREE(&pids);
}

void jl_roster_forget(struct jl_roster *roster)
{
    jl_roster_deinit(roster);
    *roster = (struct jl_roster){.time = roster->time};
}

void jl_roster_deinit(struct jl_roster *roster)
{
    jl_map_deinit(&roster->threads);
    jl_map_deinit(&roster->processes);
}
