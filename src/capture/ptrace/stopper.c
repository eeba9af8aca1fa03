#include "capture/ptrace/stopper.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "capture/ptrace/reporter.h"
#include "capture/ptrace/stopped_thread.h"
#include "capture/ptrace/syscall_repair.h"
#include "capture/ptrace/transfers.h"
#include "support/clock.h"
#include "support/must.h"

#define MAX_HOLD JL_SECOND

struct stopped_thread {
    uint32_t pid, tid;
    char state; /* just before its stop */
    enum {
        LEFT,
        STOPPING,
        HELD,
        REPAIRING,
        IN_CALL /* a detach at the entry would have cut the call short, and our exit will not */
    } stage;
    int stop_status; /* as waitid gives it */
    struct jl_syscall_repair repair;
};

static bool can_repair_calls(const struct stopped_thread *thread)
{
    char header[EI_NIDENT] = "";
    (void)jl_thread_file_read(thread->pid, thread->tid, "exe", header, sizeof header);
    return header[EI_CLASS] != ELFCLASS32 && jl_transfers_are_visible(thread->tid);
}

static void seize(struct stopped_thread *thread, struct jl_reporter *reporter, bool stops_sleepers)
{
    struct jl_trace_report report = {JL_REPORT_SKIPPED, thread->pid, thread->tid};
    struct jl_proc_stat stat;
    if (!can_repair_calls(thread)) {
        report.kind = JL_REPORT_REFUSED;
        report.cause = ENOTSUP;
    } else if (jl_read_thread_stat(thread->pid, thread->tid, &stat) &&
               (stat.state == 'R' || (stat.state == 'S' && stops_sleepers))) {
        if (ptrace(PTRACE_SEIZE, (pid_t)thread->tid, NULL, (long)PTRACE_O_TRACESYSGOOD) == 0) {
            jl_syscall_repair_interrupt(&thread->repair, thread->tid);
            thread->state = stat.state;
            thread->stage = STOPPING;
            return;
        }
        report.kind = errno == ESRCH ? JL_REPORT_SKIPPED : JL_REPORT_REFUSED;
        report.cause = errno;
    }
    jl_reporter_tell(reporter, report);
}

/* The signal that the thread was about to be given, or 0. */
static int signal_of(int stop_status)
{
    return stop_status >> 8 || stop_status == JL_SYSCALL_STOP ? 0 : stop_status;
}

static void repair_call(struct stopped_thread *thread, struct jl_kernel_registers *registers)
{
    int status = thread->stop_status;
    bool is_interrupt = status == (PTRACE_EVENT_STOP << 8 | SIGTRAP);
    if (status == JL_SYSCALL_STOP)
        jl_syscall_repair_at_boundary(&thread->repair, thread->tid, registers);
    else
        jl_syscall_repair_at_stop(&thread->repair, thread->tid, registers,
                                  is_interrupt ? 0 : status & 0xff, 0);
}

/* A stop is left unreaped, so that its signal is still delivered if we die before passing it. */
static void look_at(struct stopped_thread *thread, struct jl_reporter *reporter)
{
    siginfo_t change = {0};
    if (waitid(P_PID, thread->tid, &change, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
        !change.si_pid)
        return;
    struct jl_trace_report report = {JL_REPORT_SKIPPED, thread->pid, thread->tid};
    bool owes_report = thread->stage == STOPPING;
    if (change.si_code == CLD_TRAPPED &&
        jl_ptrace_get_registers(thread->tid, &report.sample.registers)) {
        thread->stage = HELD;
        thread->stop_status = change.si_status;
        repair_call(thread, &report.sample.registers);
        report.kind = JL_REPORT_SAMPLE;
        report.sample.count = 1;
        report.sample.state = thread->state;
        (void)jl_read_thread_times(thread->pid, thread->tid, &report.sample.times);
    } else {
        (void)waitpid((pid_t)thread->tid, NULL, __WALL | WNOHANG);
        thread->stage = LEFT;
    }
    if (owes_report)
        jl_reporter_tell(reporter, report);
}

/* A thread that job control has stopped stays so when it is detached. */
static void let_go(struct stopped_thread *thread)
{
    bool is_group_stop = thread->stop_status >> 8 && (thread->stop_status & 0xff) != SIGTRAP;
    bool is_needed = jl_syscall_repair_wind_down(&thread->repair);
    bool stays = is_needed || thread->repair.entered_at;
    int request = PTRACE_CONT;
    if (!stays)
        request = PTRACE_DETACH;
    else if (is_group_stop)
        request = PTRACE_LISTEN;
    else if (jl_syscall_repair_is_watching(&thread->repair))
        request = PTRACE_SYSCALL;
    (void)ptrace(request, (pid_t)thread->tid, NULL, (long)signal_of(thread->stop_status));
    thread->stage = is_needed ? REPAIRING : stays ? IN_CALL : LEFT;
}

static void end_wait(int number)
{
    (void)number;
}

void jl_stopper_run(int channel, const void *context)
{
    const struct jl_stopper_options *options = context;
    size_t count = options->tids.count;
    struct stopped_thread *threads = jl_must_alloc(count, sizeof *threads);
    struct jl_reporter reporter = {channel};
    (void)sigaction(SIGCHLD, &(struct sigaction){.sa_handler = end_wait}, NULL);
    for (size_t i = 0; i < count; i++) {
        threads[i] = (struct stopped_thread){options->pids.items[i], options->tids.items[i],
                                             .repair = {.is_ending = true}};
        seize(&threads[i], &reporter, options->stops_sleepers);
    }
    for (uint64_t hold_end = jl_now() + MAX_HOLD;;) {
        bool holds = !reporter.is_finishing && jl_now() < hold_end, is_needed = false;
        for (struct stopped_thread *thread = threads; thread < threads + count; thread++) {
            if (thread->stage != LEFT && thread->stage != HELD)
                look_at(thread, &reporter);
            if (thread->stage == HELD && !holds)
                let_go(thread);
            is_needed |= thread->stage != LEFT && thread->stage != IN_CALL;
        }
        if (!is_needed && !reporter.backlog.count)
            break;
        jl_reporter_wait(&reporter, holds ? hold_end : UINT64_MAX);
    }
    free(threads);
}
