#include "capture/ptrace/tracees.h"

#include "support/clock.h"

struct jl_live_thread *jl_tracee(const struct jl_tracees *tracees, uint32_t tid)
{
    struct jl_live_thread *thread = jl_live_thread(tracees->threads, tid);
    return thread && thread->is_traced ? thread : NULL;
}

/* The first thread may have exited before the others. */
static struct jl_live_thread *any_tracee_of(const struct jl_tracees *tracees, uint32_t pid)
{
    struct jl_live_thread *thread = jl_tracee(tracees, pid);
    if (thread || !jl_live_process(tracees->threads, pid))
        return thread;
    for (size_t at = 0; (thread = jl_live_threads_next(tracees->threads, &at));)
        if (thread->is_traced && thread->process->pid == pid)
            break;
    return thread;
}

bool jl_tracees_include_process(const struct jl_tracees *tracees, uint32_t pid)
{
    return any_tracee_of(tracees, pid);
}

struct jl_live_thread *jl_tracees_add(struct jl_tracees *tracees, uint32_t pid, uint32_t tid)
{
    struct jl_live_thread *thread = jl_live_threads_add(tracees->threads, pid, tid);
    thread->is_traced = true;
    (void)jl_live_thread_probe(thread); /* while the id is sure to be its own */
    return thread;
}

void jl_tracees_deliver(struct jl_tracees *tracees, struct jl_event *event)
{
    jl_waits_follow(tracees->waits, tracees->sink, event);
    jl_live_threads_deliver(tracees->threads, tracees->sink, event);
}

static void read_mappings(struct jl_tracees *tracees, const struct jl_live_thread *tracee)
{
    jl_mapping_watch_read(&(struct jl_mapping_reader){tracees->threads, tracees->sink, tracee});
}

void jl_tracees_note_name(struct jl_tracees *tracees, const struct jl_live_thread *tracee,
                          const char *name)
{
    struct jl_event event = {JL_EVENT_NAME, tracee->process->pid, tracee->tid, jl_now(),
                             .name = {name}};
    jl_tracees_deliver(tracees, &event);
}

void jl_tracees_adopt(struct jl_tracees *tracees, uint32_t pid, uint32_t tid, uint32_t creator_tid)
{
    const struct jl_live_thread *creator = any_tracee_of(tracees, creator_tid);
    bool is_forked = creator && pid == tid;
    if (is_forked)
        read_mappings(tracees, creator);
    if (creator)
        jl_tracees_deliver(tracees,
                           &(struct jl_event){JL_EVENT_FORK, pid, tid, jl_now(),
                                              .fork = {creator->process->pid, creator->tid}});
    const struct jl_live_thread *tracee = jl_tracees_add(tracees, pid, tid);
    if (is_forked)
        jl_mapping_watch_inherit(tracee->process, creator->process);
}

void jl_tracees_note_exec(struct jl_tracees *tracees, uint32_t pid, uint32_t former_tid)
{
    bool has_changed_id = former_tid != pid && jl_tracee(tracees, former_tid);
    struct jl_proc_stat stat = {0};
    (void)jl_read_thread_stat(pid, pid, &stat);
    jl_tracees_deliver(tracees, &(struct jl_event){JL_EVENT_NAME, pid, pid, jl_now(),
                                                   .name = {stat.name, .is_exec = true}});
    if (has_changed_id)
        jl_tracees_deliver(tracees, &(struct jl_event){JL_EVENT_EXIT, pid, former_tid, jl_now()});
    const struct jl_live_thread *tracee = jl_tracees_add(tracees, pid, pid);
    jl_mapping_watch_forget(tracee->process);
    read_mappings(tracees, tracee);
}

void jl_tracees_note_exit(struct jl_tracees *tracees, const struct jl_live_thread *tracee)
{
    uint32_t pid = tracee->process->pid;
    if (pid == tracee->tid)
        read_mappings(tracees, tracee); /* the last chance to see a jitdump's marker */
    jl_tracees_deliver(tracees, &(struct jl_event){JL_EVENT_EXIT, pid, tracee->tid, jl_now()});
}
