#include "capture/ptrace/tracer.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/launch.h"
#include "capture/procfs.h"
#include "capture/registers.h"
#include "support/clock.h"

#define LONGEST_REST (8 * JL_MILLISECOND) /* between looks at a thread that is doing nothing */
#define LONGEST_CATCH_UP (32 * JL_MILLISECOND)
#define LONGEST_FINISH JL_SECOND

enum {
    SHARE_OF_IDLENESS_BETWEEN_LOOKS = 8,
    SYSCALL_STOP = SIGTRAP | 0x80,
    ALL_OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |
                  PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK,
};

static long request(int what, uint32_t tid, long data)
{
    return ptrace(what, (pid_t)tid, NULL, data);
}

static bool explain_refusal(struct jl_error *error, pid_t pid, int cause)
{
    uint32_t other = jl_thread_status_number((uint32_t)pid, "TracerPid");
    if (other)
        return JL_FAIL(error, "cannot trace process %d: %u is tracing it already", pid, other);
    return JL_FAIL(error, "cannot trace process %d: %s%s", pid, strerror(cause),
                   cause == EPERM ? " (`jitlens doctor` says what is allowed here)" : "");
}

static bool is_ours_or_gone(uint32_t pid, uint32_t tid)
{
    char text[128];
    if (jl_thread_status_number(tid, "TracerPid") == (uint32_t)gettid())
        return true; /* created by a thread that we have already */
    return !jl_thread_file_read(pid, tid, "stat", text, sizeof text) || strstr(text, ") Z ") ||
           strstr(text, ") X ");
}

/* Seizing stops nothing. What a seized thread creates is seized too, so the passes come to an end.
 */
static bool seize_process(struct jl_tracer *tracer, struct jl_error *error)
{
    uint32_t pid = (uint32_t)tracer->target->pid;
    struct jl_ids tids = {0};
    int cause = 0;
    for (size_t known = SIZE_MAX; known != tracer->tracees.threads.count && !cause;) {
        known = tracer->tracees.threads.count;
        tids.count = 0;
        jl_list_threads(pid, &tids);
        for (size_t i = 0; i < tids.count && !cause; i++) {
            uint32_t tid = tids.items[i];
            if (jl_map_get(&tracer->tracees.threads, tid))
                continue;
            int refusal = request(PTRACE_SEIZE, tid, ALL_OPTIONS) == 0 ? 0 : errno;
            if (!refusal)
                jl_tracees_add(&tracer->tracees, pid, tid);
            else if (!is_ours_or_gone(pid, tid))
                cause = refusal;
        }
    }
    JL_ARRAY_FREE(&tids);
    if (!cause && !tracer->tracees.threads.count)
        cause = ESRCH;
    return !cause || explain_refusal(error, (pid_t)pid, cause);
}

bool jl_tracer_attach(struct jl_tracer *tracer, struct jl_error *error)
{
    pid_t pid = tracer->target->pid;
    if (tracer->target->kind == JL_TARGET_PROCESS)
        return seize_process(tracer, error);
    /* Until its exec the command is a copy of us, of which the pipeline need hear nothing. */
    return request(PTRACE_SEIZE, (uint32_t)pid, PTRACE_O_TRACEEXEC) == 0 ||
           explain_refusal(error, pid, errno);
}

static bool read_times(struct jl_tracee *tracee, uint64_t now)
{
    struct jl_thread_times times;
    if (!jl_thread_probe_times(&tracee->probe, &times))
        return false;
    if (jl_thread_has_run(tracee->times, times)) {
        tracee->unchanged_since = now;
        tracee->was_resumed = tracee->was_seen_asleep = false;
    }
    tracee->times = times;
    return true;
}

static void interrupt(struct jl_tracee *tracee)
{
    tracee->interrupted_at = jl_now();
    (void)request(PTRACE_INTERRUPT, tracee->probe.tid, 0);
}

static void look_at(struct jl_tracer *tracer, struct jl_tracee *tracee, uint64_t now)
{
    struct jl_thread_state state;
    if (!read_times(tracee, now))
        return;
    uint64_t unchanged_for = now - tracee->unchanged_since;
    if (tracee->was_resumed || tracee->was_seen_asleep) {
        tracee->next_look =
            now + JL_MIN(unchanged_for / SHARE_OF_IDLENESS_BETWEEN_LOOKS, LONGEST_REST);
        return;
    }
    if (!jl_thread_probe_state(&tracee->probe, &state))
        return;
    if (state.letter != 'R') {
        tracee->was_seen_asleep = true;
        tracee->unchanged_since = jl_now();
    }
    /* A running thread's account is brought up to date only at the kernel's tick. */
    uint64_t unaccounted = tracee->times.turns ? unchanged_for + tracer->interval : 0;
    if (state.letter == 'R' &&
        tracee->times.running + unaccounted >= tracee->sampled_time + tracer->interval)
        interrupt(tracee);
    jl_tracees_note_name(&tracer->tracees, tracee, state.name);
}

static void tick(struct jl_tracer *tracer)
{
    uint64_t now = jl_now();
    for (size_t slot = 0; slot < tracer->tracees.threads.capacity; slot++) {
        struct jl_tracee *tracee = jl_tracee_in_slot(&tracer->tracees, slot);
        if (!tracee || tracee->has_exited || tracee->interrupted_at)
            continue;
        if (tracee->repair.deadline && now >= tracee->repair.deadline)
            interrupt(tracee);
        else if (!tracee->repair.deadline && now >= tracee->next_look)
            look_at(tracer, tracee, now);
    }
    tracer->next_tick = now + jl_jittered(tracer->interval);
}

static void prepare(const struct jl_tracer *tracer, uint64_t time)
{
    const struct jl_event_sink *sink = tracer->tracees.sink;
    if (sink->prepare)
        sink->prepare(sink->context, time);
}

/* One stop can stand for only so much running. What came before that is lost. */
static uint64_t take_due_samples(struct jl_tracer *tracer, struct jl_tracee *tracee)
{
    uint64_t running = tracee->times.running + tracer->interval / 2;
    uint64_t due =
        running > tracee->sampled_time ? (running - tracee->sampled_time) / tracer->interval : 0;
    uint64_t most = JL_MAX(LONGEST_CATCH_UP / tracer->interval, UINT64_C(2));
    tracee->sampled_time += due * tracer->interval;
    if (due > most) {
        struct jl_event event = {JL_EVENT_LOST, .lost = {due - most}};
        jl_tracees_deliver(&tracer->tracees, &event);
    }
    return JL_MIN(due, most);
}

static void take_sample(struct jl_tracer *tracer, struct jl_tracee *tracee,
                        const struct user_regs_struct *registers)
{
    uint64_t count = take_due_samples(tracer, tracee);
    if (!count)
        return;
    struct jl_event event = {JL_EVENT_SAMPLE, tracee->probe.pid, tracee->probe.tid};
    event.sample.weight = tracer->interval;
    event.sample.registers = jl_registers_from_kernel(registers);
    struct jl_mapping_look look = jl_tracees_mapping_look(&tracer->tracees, tracee);
    jl_mapping_watch_check(&tracee->process->mappings, &look, event.sample.registers.pc.address);
    jl_thread_memory_open(&tracer->memory, &tracee->probe, NULL, tracee->stack_needed,
                          &event.sample);
    event.time = jl_now();
    prepare(tracer, event.time);
    while (count--)
        jl_tracees_deliver(&tracer->tracees, &event);
    tracee->stack_needed = tracer->memory.stack_needed;
}

static void catch_up(void *context, const struct jl_event_sink *sink, uint32_t tid, uint64_t time)
{
    struct jl_tracer *tracer = context;
    const struct jl_tracee *tracee = jl_map_get_pointer(&tracer->tracees.threads, tid);
    (void)sink;
    if (!tracee)
        return;
    struct jl_mapping_look look = jl_tracees_mapping_look(&tracer->tracees, tracee);
    jl_mapping_watch_check_sizes(&tracee->process->mappings, &look);
    prepare(tracer, time);
}

void jl_tracer_add_waits(struct jl_tracer *tracer)
{
    tracer->tracees.waits = jl_waits_create(
        (struct jl_waits_host){&tracer->tracees.roster, NULL, tracer->interval, tracer, catch_up});
}

static bool read_registers(uint32_t tid, struct user_regs_struct *registers)
{
    struct iovec buffer = {registers, sizeof *registers};
    if (ptrace(PTRACE_GETREGSET, (pid_t)tid, (long)NT_PRSTATUS, &buffer) != 0)
        return false;
    return buffer.iov_len == sizeof *registers; /* a 32-bit thread's are fewer */
}

static void handle_interrupt(struct jl_tracer *tracer, struct jl_tracee *tracee, bool had_queued)
{
    struct user_regs_struct registers;
    if (!read_registers(tracee->probe.tid, &registers))
        return;
    jl_syscall_repair_at_stop(&tracee->repair, tracee->probe.tid, &registers, 0);
    /* A thread that had only just been woken spent its time elsewhere. */
    if (tracee->interrupted_at && !(had_queued && jl_is_in_waiting_call(&registers)))
        take_sample(tracer, tracee, &registers);
}

static uint32_t event_message(uint32_t tid)
{
    unsigned long message = 0;
    (void)ptrace(PTRACE_GETEVENTMSG, (pid_t)tid, NULL, &message);
    return (uint32_t)message;
}

static void handle_creation(struct jl_tracer *tracer, const struct jl_tracee *creator)
{
    uint32_t tid = event_message(creator->probe.tid);
    if (tid && !jl_map_get(&tracer->tracees.threads, tid))
        (void)jl_tracees_adopt(&tracer->tracees, tid, creator);
}

static void handle_exit(struct jl_tracer *tracer, struct jl_tracee *tracee)
{
    /* A little always runs after the last sample. More means that we fell behind. */
    uint64_t due = take_due_samples(tracer, tracee);
    struct jl_event event = {JL_EVENT_LOST, .lost = {due}};
    if (due > 2)
        jl_tracees_deliver(&tracer->tracees, &event);
    jl_tracees_note_exit(&tracer->tracees, tracee);
}

/* Returns the signal to pass on. */
static int handle_signal(struct jl_tracee *tracee, int signal, uint64_t asleep_since)
{
    struct user_regs_struct registers;
    bool has_registers = read_registers(tracee->probe.tid, &registers);
    if (has_registers && signal == SYSCALL_STOP)
        jl_syscall_repair_at_boundary(&tracee->repair, tracee->probe.tid, &registers);
    else if (has_registers)
        jl_syscall_repair_at_stop(&tracee->repair, tracee->probe.tid, &registers, asleep_since);
    return signal == SYSCALL_STOP ? 0 : signal;
}

/* Our stop is not the program's waiting. */
static void excuse_stop(struct jl_tracer *tracer, const struct jl_tracee *tracee, uint64_t seen_at,
                        uint64_t queued)
{
    uint64_t from = tracee->interrupted_at ? tracee->interrupted_at + queued : seen_at;
    jl_waits_excuse(tracer->tracees.waits, tracee->probe.tid, jl_now() - JL_MIN(from, seen_at));
}

static void handle_stop(struct jl_tracer *tracer, struct jl_tracee *tracee, int event, int signal)
{
    uint64_t now = jl_now();
    const struct jl_tracee before = *tracee;
    (void)read_times(tracee, now);
    bool has_slept_until_now =
        before.was_seen_asleep && tracee->times.turns == before.times.turns + 1;
    bool is_group_stop = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    int passed_on = 0;
    if (!event)
        passed_on =
            handle_signal(tracee, signal, has_slept_until_now ? before.unchanged_since : now);
    else if (event == PTRACE_EVENT_STOP && !is_group_stop)
        handle_interrupt(tracer, tracee, tracee->times.turns != before.times.turns);
    else if (event == PTRACE_EVENT_EXIT)
        handle_exit(tracer, tracee);
    else if (event != PTRACE_EVENT_EXEC && !is_group_stop)
        handle_creation(tracer, tracee);

    excuse_stop(tracer, tracee, now, tracee->times.queued - before.times.queued);
    tracee->interrupted_at = tracee->next_look = 0;
    tracee->was_resumed = tracee->times.turns != 0; /* it must have a turn before the next stop */
    int way = tracee->repair.deadline ? PTRACE_SYSCALL : PTRACE_CONT;
    (void)request(is_group_stop ? PTRACE_LISTEN : way, tracee->probe.tid, passed_on);
}

static void handle_death(struct jl_tracer *tracer, uint32_t tid)
{
    struct jl_target *target = tracer->target;
    struct jl_tracee *tracee = jl_map_get_pointer(&tracer->tracees.threads, tid);
    int status;
    if (tracee)
        jl_tracees_remove(&tracer->tracees, tracee);
    if (waitpid((pid_t)tid, &status, __WALL | WNOHANG) <= 0)
        return;
    if (target->kind == JL_TARGET_PROCESS) {
        tracer->target_has_ended = !jl_map_get(&tracer->tracees.processes, (uint32_t)target->pid);
    } else if (tid == (uint32_t)target->pid) {
        jl_target_note_end(target, status);
        tracer->target_has_ended = true;
    }
}

/* The report is left in place, so that a signal is still delivered if we die before passing it. */
static bool peek(siginfo_t *report)
{
    report->si_pid = 0;
    return waitid(P_ALL, 0, report, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && report->si_pid;
}

static void handle_report(struct jl_tracer *tracer, const siginfo_t *report)
{
    uint32_t tid = (uint32_t)report->si_pid;
    if (report->si_code != CLD_TRAPPED) {
        handle_death(tracer, tid);
        return;
    }
    int event = report->si_status >> 8, signal = report->si_status & 0xff;
    struct jl_tracee *tracee = jl_map_get_pointer(&tracer->tracees.threads, tid);
    if (event == PTRACE_EVENT_EXEC) {
        /* Until its exec has been taken notice of, the kernel refuses all requests for it. */
        siginfo_t taken;
        (void)waitid(P_PID, tid, &taken, WSTOPPED | WNOHANG | __WALL);
        (void)request(PTRACE_SETOPTIONS, tid, ALL_OPTIONS);
        tracee = jl_tracees_note_exec(&tracer->tracees, tid, event_message(tid));
    } else if (!tracee) {
        tracee = jl_tracees_adopt(&tracer->tracees, tid, NULL);
    }
    if (tracee)
        handle_stop(tracer, tracee, event, signal);
    else
        (void)request(PTRACE_CONT, tid, event ? 0 : signal);
}

static void wait_for_report(uint64_t until)
{
    uint64_t now = jl_now();
    if (until <= now)
        return;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    struct timespec timeout = {.tv_nsec = (long)JL_MIN(until - now, JL_SECOND - 1)};
    (void)sigtimedwait(&child, NULL, &timeout);
}

static void handle_reports(struct jl_tracer *tracer)
{
    siginfo_t report;
    for (size_t most = tracer->tracees.threads.count + 1; most && peek(&report); most--)
        handle_report(tracer, &report);
}

void jl_tracer_run(struct jl_tracer *tracer, const struct jl_event_sink *sink, uint64_t until)
{
    struct jl_tracees *tracees = &tracer->tracees;
    siginfo_t report;
    tracees->sink = sink;
    if (!tracer->has_surveyed)
        jl_roster_survey(&tracees->roster, sink, tracer->target, jl_now());
    tracer->has_surveyed = true;
    prepare(tracer, jl_now());
    while (!tracer->target_has_ended && jl_now() < until) {
        tracees->roster.time = jl_now();
        jl_waits_look(tracees->waits, sink);
        if (jl_now() >= tracer->next_tick)
            tick(tracer);
        if (!peek(&report))
            wait_for_report(JL_MIN(JL_MIN(tracer->next_tick, until), jl_waits_due(tracees->waits)));
        handle_reports(tracer);
    }
}

void jl_tracer_pass_signals(struct jl_tracer *tracer)
{
    siginfo_t report;
    while (peek(&report) && report.si_code == CLD_TRAPPED && report.si_status < NSIG) {
        struct jl_tracee *tracee = jl_map_get_pointer(&tracer->tracees.threads, report.si_pid);
        if (tracee)
            handle_stop(tracer, tracee, 0, report.si_status);
        else
            (void)request(PTRACE_CONT, (uint32_t)report.si_pid, report.si_status);
    }
}

static bool awaits_any_stop(const struct jl_tracer *tracer)
{
    for (size_t slot = 0; slot < tracer->tracees.threads.capacity; slot++) {
        const struct jl_tracee *tracee = jl_tracee_in_slot(&tracer->tracees, slot);
        if (tracee && tracee->interrupted_at && !tracee->has_exited)
            return true;
    }
    return false;
}

void jl_tracer_finish(struct jl_tracer *tracer, const struct jl_event_sink *sink)
{
    tracer->tracees.sink = sink;
    uint64_t until = jl_now() + LONGEST_FINISH;
    for (handle_reports(tracer); awaits_any_stop(tracer) && jl_now() < until;
         handle_reports(tracer))
        wait_for_report(jl_now() + JL_MILLISECOND);
    tracer->tracees.roster.time = jl_now();
    jl_waits_finish(tracer->tracees.waits, sink);
}
