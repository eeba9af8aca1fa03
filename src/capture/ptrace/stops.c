#include "capture/ptrace/stops.h"

#include <signal.h>
#include <sys/wait.h>

#include "capture/procfs.h"
#include "capture/ptrace/privilege.h"
#include "capture/ptrace/seize.h"
#include "capture/ptrace/stop_schedule.h"
#include "capture/ptrace/stopped_thread.h"
#include "support/must.h"

static long request(int what, uint32_t tid, long data)
{
    return ptrace(what, (pid_t)tid, NULL, data);
}

static void hold(struct jl_tracer *tracer, struct jl_trace_report report)
{
    jl_reporter_begin_hold(&tracer->reporter, report);
    while (!jl_reporter_await_release(&tracer->reporter, tracer->next_watch))
        jl_schedule_watch(tracer);
}

static void report_loss(struct jl_tracer *tracer, const struct jl_traced_thread *thread,
                        uint64_t count)
{
    struct jl_trace_report report = jl_traced_report(thread, JL_REPORT_LOST);
    report.lost = count;
    if (!tracer->reporter.is_away)
        jl_reporter_tell(&tracer->reporter, report);
}

/*
 * One stop can stand for only so much running, beyond the time in a call that has just returned.
 * What came before that is lost.
 */
static uint64_t take_due_samples(struct jl_tracer *tracer, struct jl_traced_thread *thread,
                                 uint64_t time_in_call)
{
    uint64_t interval = tracer->options.interval, running = thread->times.running + interval / 2;
    uint64_t due = running > thread->sampled_time ? (running - thread->sampled_time) / interval : 0;
    uint64_t most = JL_MAX(JL_MAX_CATCH_UP / interval, UINT64_C(2)) + time_in_call / interval;
    thread->sampled_time += due * interval;
    if (due > most)
        report_loss(tracer, thread, due - most);
    return JL_MIN(due, most);
}

static void take_sample(struct jl_tracer *tracer, struct jl_traced_thread *thread,
                        const struct jl_kernel_registers *registers, uint64_t time_in_call)
{
    if (tracer->reporter.is_away || thread->is_perfs)
        return;
    struct jl_trace_report report = jl_traced_report(thread, JL_REPORT_SAMPLE);
    report.sample.count = take_due_samples(tracer, thread, time_in_call);
    report.sample.times = thread->times;
    report.sample.registers = *registers;
    if (report.sample.count)
        hold(tracer, report);
}

/* A thread that the kernel attached for us may have come, run and gone before its creator stops. */
static struct jl_traced_thread *adopt(struct jl_tracer *tracer, uint32_t tid, uint32_t creator_tid)
{
    struct jl_proc_status status = jl_read_thread_status(tid);
    uint32_t pid = status.pid;
    if (!status.tracer)
        return NULL;
    if (!creator_tid)
        creator_tid = pid == tid ? status.parent : pid;
    jl_tracer_add_thread(tracer, pid, tid);
    if (!jl_tracer_is_selective(tracer))
        hold(tracer,
             (struct jl_trace_report){JL_REPORT_CREATED, pid, tid, .creator_tid = creator_tid});
    return jl_map_get_pointer(&tracer->threads, tid);
}

static uint32_t event_message(uint32_t tid)
{
    unsigned long message = 0;
    (void)ptrace(PTRACE_GETEVENTMSG, (pid_t)tid, NULL, &message);
    return (uint32_t)message;
}

static void handle_creation(struct jl_tracer *tracer, struct jl_traced_thread *creator,
                            const struct jl_kernel_registers *registers)
{
    uint32_t tid = event_message(creator->probe.tid);
    /* This stop uses up the interrupt, and the time in the call would go to whatever runs next. */
    if (creator->interrupted_at && registers)
        take_sample(tracer, creator, registers, 0);
    if (tid && !jl_map_get(&tracer->threads, tid))
        (void)adopt(tracer, tid, creator->probe.tid);
}

static void handle_exit(struct jl_tracer *tracer, struct jl_traced_thread *thread)
{
    /* A little always runs after the last sample. More means that we fell behind. */
    uint64_t due = thread->is_left_alone ? 0 : take_due_samples(tracer, thread, 0);
    if (due > 1 + jl_schedule_spacing(tracer, thread) / tracer->options.interval)
        report_loss(tracer, thread, due);
    thread->has_exited = true;
    hold(tracer, jl_traced_report(thread, JL_REPORT_EXITING));
}

/* What was known of a thread before it stopped. */
struct run_up {
    struct jl_thread_times times;
    uint64_t asleep_since; /* 0 if it was not seen asleep */
    uint64_t seen_at;      /* when its stop was */
};

/* An interrupt, a signal, a group stop, or the entry or exit of a call. */
static void handle_trap(struct jl_tracer *tracer, struct jl_traced_thread *thread,
                        const struct run_up *before, struct jl_kernel_registers *registers,
                        int signal)
{
    struct jl_syscall_repair *repair = &thread->repair;
    uint64_t entered_at = repair->entered_at, turns = thread->times.turns - before->times.turns;
    if (signal == JL_SYSCALL_STOP) {
        jl_syscall_repair_at_boundary(repair, thread->probe.tid, registers);
    } else {
        uint64_t asleep_since =
            before->asleep_since && turns == 1 ? before->asleep_since : before->seen_at;
        jl_syscall_repair_at_stop(repair, thread->probe.tid, registers, signal,
                                  signal ? asleep_since : 0);
    }
    bool is_due =
        (!signal || signal == JL_SYSCALL_STOP) && (thread->interrupted_at || thread->owes_sample);
    thread->owes_sample = false;
    /* A thread that had only just been woken spent its time elsewhere. */
    if (is_due && !(turns && jl_is_in_waiting_call(registers)))
        take_sample(tracer, thread, registers, entered_at ? before->seen_at - entered_at : 0);
}

/* Our stop is not the program's waiting. */
static void account_pause(struct jl_tracer *tracer, const struct jl_traced_thread *thread,
                          const struct run_up *before)
{
    uint64_t queued = thread->times.queued - before->times.queued;
    uint64_t from = thread->interrupted_at ? thread->interrupted_at + queued : before->seen_at;
    struct jl_trace_report report = jl_traced_report(thread, JL_REPORT_PAUSE);
    report.pause = jl_now() - JL_MIN(from, before->seen_at);
    if (thread->interrupted_at)
        jl_pace_note_pause(&tracer->pace, report.pause);
    if (tracer->options.reports_pauses)
        jl_reporter_tell(&tracer->reporter, report);
}

static void detach(struct jl_tracer *tracer, struct jl_traced_thread *thread, int signal)
{
    if (!thread->is_perfs)
        hold(tracer, jl_traced_change_sampler(thread, true));
    (void)request(PTRACE_DETACH, thread->probe.tid, signal);
    jl_tracer_remove_thread(tracer, thread->probe.tid);
}

static void resume(struct jl_tracer *tracer, struct jl_traced_thread *thread, bool is_group_stop,
                   int signal)
{
    bool is_watching = jl_syscall_repair_is_watching(&thread->repair);
    thread->interrupted_at = thread->next_look = 0;
    thread->was_resumed = thread->times.turns != 0; /* it must have a turn before the next stop */
    if (is_group_stop)
        (void)request(PTRACE_LISTEN, thread->probe.tid, 0);
    else if (jl_traced_is_leaving(tracer, thread) && !is_watching && !thread->repair.is_disturbed)
        detach(tracer, thread, signal);
    else
        (void)request(is_watching ? PTRACE_SYSCALL : PTRACE_CONT, thread->probe.tid, signal);
}

static void handle_stop(struct jl_tracer *tracer, struct jl_traced_thread *thread, int event,
                        int signal)
{
    const struct run_up before = {thread->times,
                                  thread->was_seen_asleep ? thread->unchanged_since : 0, jl_now()};
    struct jl_kernel_registers registers;
    bool has_registers = jl_ptrace_get_registers(thread->probe.tid, &registers);
    (void)jl_traced_read_times(thread, before.seen_at);
    if (thread->is_perfs && !thread->is_left_alone && !jl_traced_is_leaving(tracer, thread))
        hold(tracer, jl_traced_change_sampler(thread, false));
    bool is_interrupt = event == PTRACE_EVENT_STOP && signal == SIGTRAP;
    bool is_group_stop = event == PTRACE_EVENT_STOP && !is_interrupt;
    if (event == PTRACE_EVENT_EXIT)
        handle_exit(tracer, thread);
    else if (event && event != PTRACE_EVENT_STOP && event != PTRACE_EVENT_EXEC)
        handle_creation(tracer, thread, has_registers ? &registers : NULL);
    else if (event != PTRACE_EVENT_EXEC && has_registers)
        handle_trap(tracer, thread, &before, &registers, is_interrupt ? 0 : signal);
    if (!has_registers || (event && event != PTRACE_EVENT_STOP))
        thread->repair.is_disturbed = false; /* any stop uses up an interrupt */

    account_pause(tracer, thread, &before);
    resume(tracer, thread, is_group_stop, event || signal == JL_SYSCALL_STOP ? 0 : signal);
}

/* Whichever thread called exec now has the process's id. */
static void handle_exec(struct jl_tracer *tracer, uint32_t pid)
{
    /* Until its exec has been taken notice of, the kernel refuses all requests for it. */
    siginfo_t taken;
    (void)waitid(P_PID, pid, &taken, WSTOPPED | WNOHANG | __WALL);
    (void)request(PTRACE_SETOPTIONS, pid, JL_TRACE_OPTIONS);
    uint32_t former_tid = event_message(pid);
    jl_tracer_remove_thread(tracer, former_tid);
    jl_tracer_remove_thread(tracer, pid);
    jl_map_remove(&tracer->chosen, pid);
    bool was_denied = jl_was_denied_privilege(pid),
         stays = !was_denied && !jl_tracer_is_selective(tracer);
    if (stays)
        jl_tracer_add_thread(tracer, pid, pid);
    hold(tracer, (struct jl_trace_report){JL_REPORT_EXEC, pid, pid, .former_tid = former_tid});
    if (stays) {
        handle_stop(tracer, jl_map_get_pointer(&tracer->threads, pid), PTRACE_EVENT_EXEC, SIGTRAP);
        return;
    }
    if (was_denied)
        jl_prepare_second_exec(pid);
    (void)request(PTRACE_DETACH, pid, 0);
    jl_reporter_tell(&tracer->reporter, (struct jl_trace_report){JL_REPORT_DETACHED, pid, pid});
}

/* Only once we have waited for a thread can its parent do so. */
static void handle_death(struct jl_tracer *tracer, uint32_t tid)
{
    jl_tracer_remove_thread(tracer, tid);
    jl_map_remove(&tracer->chosen, tid);
    (void)waitpid((pid_t)tid, NULL, __WALL | WNOHANG);
    jl_reporter_tell(&tracer->reporter, (struct jl_trace_report){JL_REPORT_GONE, .tid = tid});
}

static void handle_change(struct jl_tracer *tracer, const siginfo_t *change)
{
    uint32_t tid = (uint32_t)change->si_pid;
    if (change->si_code != CLD_TRAPPED) {
        handle_death(tracer, tid);
        return;
    }
    int event = change->si_status >> 8, signal = change->si_status & 0xff;
    if (event == PTRACE_EVENT_EXEC) {
        handle_exec(tracer, tid);
        return;
    }
    const struct jl_target *target = tracer->options.target;
    struct jl_traced_thread *thread = jl_map_get_pointer(&tracer->threads, tid);
    if (!thread && (!target || target->kind != JL_TARGET_COMMAND || tracer->threads.count))
        thread = adopt(tracer, tid, 0);
    if (thread)
        handle_stop(tracer, thread, event, signal);
    else
        (void)request(event == PTRACE_EVENT_STOP && signal != SIGTRAP ? PTRACE_LISTEN : PTRACE_CONT,
                      tid, event ? 0 : signal);
}

/* The change is left in place, so that a signal is still delivered if we die before passing it. */
static bool handle_next_change(struct jl_tracer *tracer, idtype_t among, uint32_t tid)
{
    siginfo_t change = {0};
    if (waitid(among, tid, &change, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !change.si_pid)
        return false;
    handle_change(tracer, &change);
    jl_schedule_watch(tracer);
    return true;
}

/* The kernel offers the newest threads first, and those may keep stopping. */
static void give_each_a_turn(struct jl_tracer *tracer)
{
    struct jl_ids tids = {0};
    size_t at = 0;
    for (const struct jl_traced_thread *thread;
         (thread = jl_map_next_pointer(&tracer->threads, &at));)
        JL_PUSH(&tids, thread->probe.tid);
    for (size_t i = 0; i < tids.count; i++)
        (void)handle_next_change(tracer, P_PID, tids.items[i]);
    JL_ARRAY_FREE(&tids);
}

bool jl_serve_stops(struct jl_tracer *tracer)
{
    for (size_t most = tracer->threads.count + 1; most; most--) {
        if (!handle_next_change(tracer, P_ALL, 0))
            return false;
    }
    give_each_a_turn(tracer);
    return true;
}
