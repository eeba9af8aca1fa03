#include "capture/ptrace/tracees.h"

#include "support/clock.h"
#include "support/must.h"

void jl_tracees_deliver(struct jl_tracees *tracees, struct jl_event *event)
{
    jl_waits_follow(tracees->waits, tracees->sink, event);
    jl_roster_deliver(&tracees->roster, tracees->sink, event);
}

struct jl_mapping_look jl_tracees_mapping_look(struct jl_tracees *tracees,
                                               const struct jl_tracee *tracee)
{
    return (struct jl_mapping_look){&tracees->roster, tracees->sink, tracee->probe.pid,
                                    tracee->probe.tid};
}

static struct jl_event event_for(const struct jl_tracee *tracee, enum jl_event_kind kind)
{
    return (struct jl_event){kind, tracee->probe.pid, tracee->probe.tid, jl_now()};
}

static void read_mappings(struct jl_tracees *tracees, const struct jl_tracee *tracee)
{
    struct jl_mapping_look look = jl_tracees_mapping_look(tracees, tracee);
    jl_mapping_watch_read(&tracee->process->mappings, &look);
}

struct jl_tracee *jl_tracees_add(struct jl_tracees *tracees, uint32_t pid, uint32_t tid)
{
    struct jl_traced_process *process = jl_map_get_pointer(&tracees->processes, pid);
    if (!process) {
        process = jl_must_alloc(1, sizeof *process);
        JL_MUST(jl_map_put(&tracees->processes, pid, (uintptr_t)process));
    }
    process->thread_count++;
    struct jl_tracee *tracee = jl_must_alloc(1, sizeof *tracee);
    tracee->process = process;
    jl_thread_probe_init(&tracee->probe, pid, tid);
    JL_MUST(jl_map_put(&tracees->threads, tid, (uintptr_t)tracee));
    return tracee;
}

static void free_tracee(struct jl_tracees *tracees, struct jl_tracee *tracee)
{
    if (!--tracee->process->thread_count) {
        jl_map_remove(&tracees->processes, tracee->probe.pid);
        jl_mapping_watch_deinit(&tracee->process->mappings);
        free(tracee->process);
    }
    jl_thread_probe_deinit(&tracee->probe);
    free(tracee);
}

static void forget(struct jl_tracees *tracees, struct jl_tracee *tracee)
{
    jl_map_remove(&tracees->threads, tracee->probe.tid);
    free_tracee(tracees, tracee);
}

void jl_tracees_deinit(struct jl_tracees *tracees)
{
    for (size_t slot = 0; slot < tracees->threads.capacity; slot++)
        if (tracees->threads.slots[slot].value)
            free_tracee(tracees, (struct jl_tracee *)(uintptr_t)tracees->threads.slots[slot].value);
    jl_map_deinit(&tracees->threads);
    jl_map_deinit(&tracees->processes);
    jl_waits_destroy(tracees->waits);
    jl_roster_deinit(&tracees->roster);
}

void jl_tracees_note_name(struct jl_tracees *tracees, const struct jl_tracee *tracee,
                          const char *name)
{
    struct jl_event event = event_for(tracee, JL_EVENT_NAME);
    event.name.text = name;
    jl_tracees_deliver(tracees, &event);
}

void jl_tracees_adopt(struct jl_tracees *tracees, uint32_t pid, uint32_t tid, uint32_t creator_tid)
{
    const struct jl_tracee *creator = jl_map_get_pointer(&tracees->threads, creator_tid);
    struct jl_tracee *tracee = jl_tracees_add(tracees, pid, tid);
    if (!creator)
        return;
    if (pid == tid) {
        read_mappings(tracees, creator);
        jl_mapping_watch_inherit(&tracee->process->mappings, &creator->process->mappings);
    }
    struct jl_event event = event_for(tracee, JL_EVENT_FORK);
    event.fork.parent_pid = creator->probe.pid;
    event.fork.parent_tid = creator->probe.tid;
    jl_tracees_deliver(tracees, &event);
}

void jl_tracees_note_exec(struct jl_tracees *tracees, uint32_t pid, uint32_t former_tid)
{
    struct jl_tracee *leader = jl_map_get_pointer(&tracees->threads, pid);
    struct jl_tracee *former = jl_map_get_pointer(&tracees->threads, former_tid);
    if (leader)
        forget(tracees, leader);
    struct jl_tracee *tracee = jl_tracees_add(tracees, pid, pid);
    struct jl_proc_stat stat = {0};
    (void)jl_thread_probe_stat(&tracee->probe, &stat);
    struct jl_event event = event_for(tracee, JL_EVENT_NAME);
    event.name.text = stat.name;
    event.name.is_exec = true;
    jl_tracees_deliver(tracees, &event);
    if (former && former_tid != pid)
        jl_tracees_remove(tracees, former);
    jl_mapping_watch_deinit(&tracee->process->mappings);
    read_mappings(tracees, tracee);
}

void jl_tracees_note_exit(struct jl_tracees *tracees, struct jl_tracee *tracee)
{
    if (tracee->has_exited)
        return;
    tracee->has_exited = true;
    if (tracee->probe.pid == tracee->probe.tid)
        read_mappings(tracees, tracee); /* the last chance to see a jitdump's marker */
    struct jl_event event = event_for(tracee, JL_EVENT_EXIT);
    jl_tracees_deliver(tracees, &event);
}

void jl_tracees_remove(struct jl_tracees *tracees, struct jl_tracee *tracee)
{
    jl_tracees_note_exit(tracees, tracee);
    forget(tracees, tracee);
}
