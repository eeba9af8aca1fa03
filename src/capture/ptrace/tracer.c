#include "capture/ptrace/tracer.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "capture/host.h"
#include "capture/procfs.h"
#include "capture/ptrace/pace.h"
#include "capture/ptrace/privilege.h"
#include "capture/ptrace/seize.h"
#include "capture/ptrace/stopped_thread.h"
#include "capture/ptrace/syscall_repair.h"
#include "capture/ptrace/transfers.h"
#include "support/clock.h"
#include "support/must.h"

#define MAX_REST (8 * JL_MILLISECOND)          /* between looks at a thread that is doing nothing */
#define REST_PER_THREAD (JL_MILLISECOND / 200) /* a few times what a look at one takes */
#define MAX_CATCH_UP (32 * JL_MILLISECOND)
#define MIN_WATCH_REST JL_MILLISECOND

enum {
    SHARE_OF_IDLENESS_BETWEEN_LOOKS = 8,
    SHARE_OF_IDLENESS_IF_NEW = 1024,
    SHARE_OF_LIFE_UNSEEN = 8,
    SYSCALL_STOP = SIGTRAP | 0x80
};

struct thread {
    struct jl_thread_probe probe;
    struct jl_syscall_repair repair;
    uint64_t name_hash;
    bool has_exited;
    bool is_32_bit;
    bool is_left_alone; /* its calls could not be repaired, so it is not stopped */
    bool is_perfs;      /* perf samples it, until a selective tracer takes it over */

    struct jl_thread_times times; /* when last read */
    uint64_t unchanged_since;     /* when they were first seen as they are */
    uint64_t sampled_time;        /* how much of its running is accounted for */
    uint64_t next_look;
    bool was_resumed, was_seen_asleep; /* since its times last changed */
    uint64_t interrupted_at;           /* 0 unless we are waiting for it to stop */
    bool owes_sample;                  /* to be taken when its watched call returns */
};

struct tracer {
    struct jl_tracer_options options;
    struct jl_reporter reporter;
    struct jl_map threads; /* by tid */
    struct jl_map chosen; /* the pids that a selective tracer was told to seize, and not to leave */
    struct jl_pace pace;
    uint64_t next_tick, next_watch;
    bool was_sampling; /* at the last tick */
};

static long request(int what, uint32_t tid, long data)
{
    return ptrace(what, (pid_t)tid, NULL, data);
}

static struct jl_trace_report report_on(const struct thread *thread, enum jl_trace_report_kind kind)
{
    return (struct jl_trace_report){kind, thread->probe.pid, thread->probe.tid};
}

static bool is_selective(const struct tracer *tracer)
{
    return !tracer->options.target;
}

/* Only a stopped thread can be detached, so a sleeping one stays until it has run. */
static bool is_leaving(const struct tracer *tracer, const struct thread *thread)
{
    return is_selective(tracer) && !jl_map_get(&tracer->chosen, thread->probe.pid);
}

static void add_thread(void *context, uint32_t pid, uint32_t tid)
{
    struct tracer *tracer = context;
    struct thread *thread = jl_must_alloc(1, sizeof *thread);
    jl_thread_probe_init(&thread->probe, pid, tid);
    jl_recall_init(&thread->repair.recall, tid);
    (void)jl_thread_probe_times(&thread->probe, &thread->times);
    thread->sampled_time = thread->times.running;
    thread->unchanged_since = jl_now();
    thread->is_perfs = is_selective(tracer);
    char header[EI_NIDENT] = "";
    (void)jl_thread_file_read(pid, tid, "exe", header, sizeof header);
    thread->is_left_alone = thread->is_32_bit = header[EI_CLASS] == ELFCLASS32;
    JL_MUST(jl_map_put(&tracer->threads, tid, (uintptr_t)thread));
}

static void remove_thread(struct tracer *tracer, uint32_t tid)
{
    struct thread *thread = jl_map_get_pointer(&tracer->threads, tid);
    if (!thread)
        return;
    jl_map_remove(&tracer->threads, tid);
    jl_thread_probe_deinit(&thread->probe);
    jl_recall_deinit(&thread->repair.recall);
    free(thread);
}

static bool read_times(struct thread *thread, uint64_t now)
{
    struct jl_thread_times times;
    if (!jl_thread_probe_times(&thread->probe, &times))
        return false;
    if (jl_thread_has_run(thread->times, times)) {
        thread->unchanged_since = now;
        thread->was_resumed = thread->was_seen_asleep = false;
    }
    thread->times = times;
    return true;
}

static void interrupt(struct thread *thread)
{
    thread->interrupted_at = jl_now();
    jl_syscall_repair_interrupt(&thread->repair, thread->probe.tid);
}

/* The thread's times must be exact, as they are while it is off its CPU. */
static struct jl_trace_report change_sampler(struct thread *thread, bool is_perfs)
{
    thread->is_perfs = is_perfs;
    thread->sampled_time = thread->times.running;
    return report_on(thread, is_perfs ? JL_REPORT_HANDED_BACK : JL_REPORT_TAKEN_OVER);
}

static void ask_for_sample(struct tracer *tracer, struct thread *thread)
{
    /* A process can stop being dumpable at any time, and become so again. */
    thread->is_left_alone = thread->is_32_bit || !jl_transfers_are_visible(thread->probe.tid);
    if (thread->is_left_alone && is_selective(tracer) && !thread->is_perfs)
        jl_reporter_tell(&tracer->reporter, change_sampler(thread, true));
    else if (thread->is_left_alone)
        thread->sampled_time = thread->times.running; /* the audit gives that time its row */
    else if (thread->repair.entered_at || thread->repair.part_size)
        thread->owes_sample = true;
    else
        interrupt(thread);
}

static void note_name(struct tracer *tracer, struct thread *thread, const char *name)
{
    uint64_t hash = jl_hash_bytes(name, strlen(name));
    if (hash == thread->name_hash || is_selective(tracer))
        return;
    thread->name_hash = hash;
    struct jl_trace_report report = report_on(thread, JL_REPORT_NAME);
    memcpy(report.name, name, strnlen(name, sizeof report.name - 1));
    jl_reporter_tell(&tracer->reporter, report);
}

static bool lacks_first_sample(const struct tracer *tracer, const struct thread *thread)
{
    return thread->sampled_time < tracer->options.interval;
}

/*
 * A new thread often waits for its one piece of work, and could do that and end within a rest. So
 * its rests grow slowly, as far as the cost of looking at all threads allows.
 */
static uint64_t rest_for(const struct tracer *tracer, const struct thread *thread,
                         uint64_t idleness)
{
    uint64_t rest = JL_MIN(idleness / SHARE_OF_IDLENESS_BETWEEN_LOOKS, MAX_REST);
    uint64_t rest_if_new =
        JL_MAX(idleness / SHARE_OF_IDLENESS_IF_NEW, tracer->threads.count * REST_PER_THREAD);
    return lacks_first_sample(tracer, thread) ? JL_MIN(rest, rest_if_new) : rest;
}

/* The CPU time from a thread's last stop to its next. A change of sampler is never put off. */
static uint64_t spacing_for(const struct tracer *tracer, const struct thread *thread)
{
    bool is_paced = tracer->options.is_paced && !thread->is_perfs && !is_leaving(tracer, thread);
    return JL_MAX(is_paced ? jl_pace_spacing(&tracer->pace, thread->sampled_time) : 0,
                  tracer->options.interval);
}

static void look_at(struct tracer *tracer, struct thread *thread, uint64_t now)
{
    struct jl_proc_stat stat;
    if (!read_times(thread, now))
        return;
    uint64_t unchanged_for = now - thread->unchanged_since, interval = tracer->options.interval;
    if (thread->was_resumed || thread->was_seen_asleep) {
        thread->next_look = now + rest_for(tracer, thread, unchanged_for);
        return;
    }
    if (!jl_thread_probe_stat(&thread->probe, &stat))
        return;
    if (stat.state != 'R') {
        thread->was_seen_asleep = true;
        thread->unchanged_since = jl_now();
        if (thread->is_perfs && !thread->is_left_alone && !is_leaving(tracer, thread))
            jl_reporter_tell(&tracer->reporter, change_sampler(thread, false));
    }
    /* A running thread's account is brought up to date only at the kernel's tick. */
    uint64_t unaccounted = thread->times.turns ? unchanged_for + interval : 0;
    if (stat.state == 'R' &&
        thread->times.running + unaccounted >= thread->sampled_time + spacing_for(tracer, thread))
        ask_for_sample(tracer, thread);
    note_name(tracer, thread, stat.name);
}

/* The younger a thread is, the more of its life it could take with it by ending. */
static bool is_overdue(const struct tracer *tracer, const struct thread *thread,
                       struct jl_thread_times times)
{
    if (lacks_first_sample(tracer, thread) && jl_thread_has_run(thread->times, times))
        return true;
    uint64_t leeway = JL_MIN(thread->sampled_time / SHARE_OF_LIFE_UNSEEN, MAX_CATCH_UP / 2);
    return times.running >= thread->sampled_time + spacing_for(tracer, thread) + leeway;
}

/*
 * Takes the place of ticks while stops wait to be served, or the recorder is at other work. Threads
 * that ran on meanwhile would keep the recorder from the CPU, and could end with no sample. The
 * recorder's other work holds up only those that have had none.
 */
static void watch_for_overdue(struct tracer *tracer)
{
    const struct jl_reporter *reporter = &tracer->reporter;
    uint64_t now = jl_now();
    if (now < tracer->next_watch)
        return;
    bool may_stop = reporter->sample_until && !reporter->is_away && !reporter->is_finishing;
    bool is_sampling = tracer->was_sampling || now < reporter->sample_until;
    uint64_t cost_before = jl_read_clock(CLOCK_THREAD_CPUTIME_ID);
    size_t at = 0;
    for (struct thread *thread;
         may_stop && (thread = jl_map_next_pointer(&tracer->threads, &at));) {
        if (thread->has_exited || thread->interrupted_at || thread->owes_sample ||
            thread->repair.deadline || thread->is_perfs || thread->is_left_alone ||
            !(is_sampling || lacks_first_sample(tracer, thread)))
            continue;
        /* What is known of a thread that has stopped by itself must stay as it was before. */
        struct jl_thread_times times;
        struct jl_proc_stat stat;
        if (!jl_thread_probe_times(&thread->probe, &times) || !is_overdue(tracer, thread, times) ||
            !jl_thread_probe_stat(&thread->probe, &stat) || stat.state != 'R' ||
            !read_times(thread, now))
            continue;
        ask_for_sample(tracer, thread);
        note_name(tracer, thread, stat.name);
    }
    uint64_t cost = jl_read_clock(CLOCK_THREAD_CPUTIME_ID) - cost_before;
    tracer->next_watch = jl_now() + JL_MAX(JL_MAX(tracer->options.interval, MIN_WATCH_REST), cost);
}

static void hold(struct tracer *tracer, struct jl_trace_report report)
{
    jl_reporter_begin_hold(&tracer->reporter, report);
    while (!jl_reporter_await_release(&tracer->reporter, tracer->next_watch))
        watch_for_overdue(tracer);
}

static void tick(struct tracer *tracer)
{
    const struct jl_reporter *reporter = &tracer->reporter;
    uint64_t now = jl_now();
    bool is_sampling = now < reporter->sample_until && !reporter->is_finishing;
    size_t at = 0;
    for (struct thread *thread; (thread = jl_map_next_pointer(&tracer->threads, &at));) {
        if (thread->has_exited || thread->interrupted_at)
            continue;
        if (thread->repair.deadline && now >= thread->repair.deadline)
            interrupt(thread);
        else if ((is_sampling || is_leaving(tracer, thread)) && !thread->repair.deadline &&
                 !thread->owes_sample && now >= thread->next_look)
            look_at(tracer, thread, now);
    }
    tracer->next_tick = now + jl_jittered(tracer->options.interval);
    tracer->was_sampling = is_sampling;
    if (is_sampling)
        tracer->next_watch = jl_now() + JL_MAX(tracer->options.interval, MIN_WATCH_REST);
    else
        watch_for_overdue(tracer);
}

static void report_loss(struct tracer *tracer, const struct thread *thread, uint64_t count)
{
    struct jl_trace_report report = report_on(thread, JL_REPORT_LOST);
    report.lost = count;
    if (!tracer->reporter.is_away)
        jl_reporter_tell(&tracer->reporter, report);
}

/*
 * One stop can stand for only so much running, beyond the time in a call that has just returned.
 * What came before that is lost.
 */
static uint64_t take_due_samples(struct tracer *tracer, struct thread *thread,
                                 uint64_t time_in_call)
{
    uint64_t interval = tracer->options.interval, running = thread->times.running + interval / 2;
    uint64_t due = running > thread->sampled_time ? (running - thread->sampled_time) / interval : 0;
    uint64_t most = JL_MAX(MAX_CATCH_UP / interval, UINT64_C(2)) + time_in_call / interval;
    thread->sampled_time += due * interval;
    if (due > most)
        report_loss(tracer, thread, due - most);
    return JL_MIN(due, most);
}

static void take_sample(struct tracer *tracer, struct thread *thread,
                        const struct jl_kernel_registers *registers, uint64_t time_in_call)
{
    if (tracer->reporter.is_away || thread->is_perfs)
        return;
    struct jl_trace_report report = report_on(thread, JL_REPORT_SAMPLE);
    report.sample.count = take_due_samples(tracer, thread, time_in_call);
    report.sample.times = thread->times;
    report.sample.registers = *registers;
    if (report.sample.count)
        hold(tracer, report);
}

/* A thread that the kernel attached for us may have come, run and gone before its creator stops. */
static struct thread *adopt(struct tracer *tracer, uint32_t tid, uint32_t creator_tid)
{
    struct jl_proc_status status = jl_read_thread_status(tid);
    uint32_t pid = status.pid;
    if (!status.tracer)
        return NULL;
    if (!creator_tid)
        creator_tid = pid == tid ? status.parent : pid;
    add_thread(tracer, pid, tid);
    if (!is_selective(tracer))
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

static void handle_creation(struct tracer *tracer, struct thread *creator,
                            const struct jl_kernel_registers *registers)
{
    uint32_t tid = event_message(creator->probe.tid);
    /* This stop uses up the interrupt, and the time in the call would go to whatever runs next. */
    if (creator->interrupted_at && registers)
        take_sample(tracer, creator, registers, 0);
    if (tid && !jl_map_get(&tracer->threads, tid))
        (void)adopt(tracer, tid, creator->probe.tid);
}

static void handle_exit(struct tracer *tracer, struct thread *thread)
{
    /* A little always runs after the last sample. More means that we fell behind. */
    uint64_t due = thread->is_left_alone ? 0 : take_due_samples(tracer, thread, 0);
    if (due > 1 + spacing_for(tracer, thread) / tracer->options.interval)
        report_loss(tracer, thread, due);
    thread->has_exited = true;
    hold(tracer, report_on(thread, JL_REPORT_EXITING));
}

/* What was known of a thread before it stopped. */
struct run_up {
    struct jl_thread_times times;
    uint64_t asleep_since; /* 0 if it was not seen asleep */
    uint64_t seen_at;      /* when its stop was */
};

/* An interrupt, a signal, a group stop, or the entry or exit of a call. */
static void handle_trap(struct tracer *tracer, struct thread *thread, const struct run_up *before,
                        struct jl_kernel_registers *registers, int signal)
{
    struct jl_syscall_repair *repair = &thread->repair;
    uint64_t entered_at = repair->entered_at, turns = thread->times.turns - before->times.turns;
    if (signal == SYSCALL_STOP) {
        jl_syscall_repair_at_boundary(repair, thread->probe.tid, registers);
    } else {
        uint64_t asleep_since =
            before->asleep_since && turns == 1 ? before->asleep_since : before->seen_at;
        jl_syscall_repair_at_stop(repair, thread->probe.tid, registers, signal,
                                  signal ? asleep_since : 0);
    }
    bool is_due =
        (!signal || signal == SYSCALL_STOP) && (thread->interrupted_at || thread->owes_sample);
    thread->owes_sample = false;
    /* A thread that had only just been woken spent its time elsewhere. */
    if (is_due && !(turns && jl_is_in_waiting_call(registers)))
        take_sample(tracer, thread, registers, entered_at ? before->seen_at - entered_at : 0);
}

/* Our stop is not the program's waiting. */
static void account_pause(struct tracer *tracer, const struct thread *thread,
                          const struct run_up *before)
{
    uint64_t queued = thread->times.queued - before->times.queued;
    uint64_t from = thread->interrupted_at ? thread->interrupted_at + queued : before->seen_at;
    struct jl_trace_report report = report_on(thread, JL_REPORT_PAUSE);
    report.pause = jl_now() - JL_MIN(from, before->seen_at);
    if (thread->interrupted_at)
        jl_pace_note_pause(&tracer->pace, report.pause);
    if (tracer->options.reports_pauses)
        jl_reporter_tell(&tracer->reporter, report);
}

static void detach(struct tracer *tracer, struct thread *thread, int signal)
{
    if (!thread->is_perfs)
        hold(tracer, change_sampler(thread, true));
    (void)request(PTRACE_DETACH, thread->probe.tid, signal);
    remove_thread(tracer, thread->probe.tid);
}

static void resume(struct tracer *tracer, struct thread *thread, bool is_group_stop, int signal)
{
    bool is_watching = jl_syscall_repair_is_watching(&thread->repair);
    thread->interrupted_at = thread->next_look = 0;
    thread->was_resumed = thread->times.turns != 0; /* it must have a turn before the next stop */
    if (is_group_stop)
        (void)request(PTRACE_LISTEN, thread->probe.tid, 0);
    else if (is_leaving(tracer, thread) && !is_watching && !thread->repair.is_disturbed)
        detach(tracer, thread, signal);
    else
        (void)request(is_watching ? PTRACE_SYSCALL : PTRACE_CONT, thread->probe.tid, signal);
}

static void handle_stop(struct tracer *tracer, struct thread *thread, int event, int signal)
{
    const struct run_up before = {thread->times,
                                  thread->was_seen_asleep ? thread->unchanged_since : 0, jl_now()};
    struct jl_kernel_registers registers;
    bool has_registers = jl_ptrace_get_registers(thread->probe.tid, &registers);
    (void)read_times(thread, before.seen_at);
    if (thread->is_perfs && !thread->is_left_alone && !is_leaving(tracer, thread))
        hold(tracer, change_sampler(thread, false));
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
    resume(tracer, thread, is_group_stop, event || signal == SYSCALL_STOP ? 0 : signal);
}

/* Whichever thread called exec now has the process's id. */
static void handle_exec(struct tracer *tracer, uint32_t pid)
{
    /* Until its exec has been taken notice of, the kernel refuses all requests for it. */
    siginfo_t taken;
    (void)waitid(P_PID, pid, &taken, WSTOPPED | WNOHANG | __WALL);
    (void)request(PTRACE_SETOPTIONS, pid, JL_TRACE_OPTIONS);
    uint32_t former_tid = event_message(pid);
    remove_thread(tracer, former_tid);
    remove_thread(tracer, pid);
    jl_map_remove(&tracer->chosen, pid);
    bool was_denied = jl_was_denied_privilege(pid), stays = !was_denied && !is_selective(tracer);
    if (stays)
        add_thread(tracer, pid, pid);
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
static void handle_death(struct tracer *tracer, uint32_t tid)
{
    remove_thread(tracer, tid);
    jl_map_remove(&tracer->chosen, tid);
    (void)waitpid((pid_t)tid, NULL, __WALL | WNOHANG);
    jl_reporter_tell(&tracer->reporter, (struct jl_trace_report){JL_REPORT_GONE, .tid = tid});
}

static void handle_change(struct tracer *tracer, const siginfo_t *change)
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
    struct thread *thread = jl_map_get_pointer(&tracer->threads, tid);
    if (!thread && (!target || target->kind != JL_TARGET_COMMAND || tracer->threads.count))
        thread = adopt(tracer, tid, 0);
    if (thread)
        handle_stop(tracer, thread, event, signal);
    else
        (void)request(event == PTRACE_EVENT_STOP && signal != SIGTRAP ? PTRACE_LISTEN : PTRACE_CONT,
                      tid, event ? 0 : signal);
}

/* The change is left in place, so that a signal is still delivered if we die before passing it. */
static bool handle_next_change(struct tracer *tracer, idtype_t among, uint32_t tid)
{
    siginfo_t change = {0};
    if (waitid(among, tid, &change, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !change.si_pid)
        return false;
    handle_change(tracer, &change);
    watch_for_overdue(tracer);
    return true;
}

/* The kernel offers the newest threads first, and those may keep stopping. */
static void give_each_a_turn(struct tracer *tracer)
{
    struct jl_ids tids = {0};
    size_t at = 0;
    for (const struct thread *thread; (thread = jl_map_next_pointer(&tracer->threads, &at));)
        JL_PUSH(&tids, thread->probe.tid);
    for (size_t i = 0; i < tids.count; i++)
        (void)handle_next_change(tracer, P_PID, tids.items[i]);
    JL_ARRAY_FREE(&tids);
}

/* Returns whether there may be more. */
static bool handle_changes(struct tracer *tracer)
{
    for (size_t most = tracer->threads.count + 1; most; most--) {
        if (!handle_next_change(tracer, P_ALL, 0))
            return false;
    }
    give_each_a_turn(tracer);
    return true;
}

static void run_errands(struct tracer *tracer)
{
    struct jl_reporter *reporter = &tracer->reporter;
    for (size_t i = 0; i < reporter->errands.count && !reporter->is_finishing; i++) {
        uint32_t pid = (uint32_t)reporter->errands.items[i].value;
        if (reporter->errands.items[i].kind == JL_ORDER_LEAVE) {
            jl_map_remove(&tracer->chosen, pid);
        } else {
            JL_MUST(jl_map_put(&tracer->chosen, pid, true));
            jl_seize_alone(pid, reporter, add_thread, tracer);
        }
    }
    reporter->errands.count = 0;
}

static bool is_needed(const struct tracer *tracer)
{
    const struct jl_reporter *reporter = &tracer->reporter;
    if (!reporter->is_finishing || reporter->backlog.count)
        return true;
    size_t at = 0;
    for (struct thread *thread; (thread = jl_map_next_pointer(&tracer->threads, &at));) {
        if (!thread->has_exited && jl_syscall_repair_wind_down(&thread->repair))
            return true;
    }
    return false;
}

static void end_wait(int number)
{
    (void)number;
}

/* With autogroups, the tracer's own session is a group in which its niceness counts for nothing. */
static void keep_priority(void)
{
    int niceness = getpriority(PRIO_PROCESS, 0);
    int file = niceness < 0 ? open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    (void)dprintf(file, "%d", niceness);
    close(file);
}

void jl_tracer_run(int channel, const void *context)
{
    struct tracer tracer = {*(const struct jl_tracer_options *)context};
    tracer.reporter = (struct jl_reporter){channel, tracer.options.recorder};
    keep_priority();
    (void)sigaction(SIGCHLD, &(struct sigaction){.sa_handler = end_wait}, NULL);
    tracer.reporter.is_finishing =
        !is_selective(&tracer) &&
        !jl_seize(tracer.options.target, &tracer.reporter, add_thread, &tracer);
    for (;;) {
        if (jl_now() >= tracer.next_tick)
            tick(&tracer);
        bool has_more = handle_changes(&tracer);
        run_errands(&tracer);
        if (!is_needed(&tracer))
            return;
        uint64_t next_tick = tracer.threads.count ? tracer.next_tick : UINT64_MAX;
        jl_reporter_wait(&tracer.reporter, has_more ? 0 : next_tick);
    }
}
