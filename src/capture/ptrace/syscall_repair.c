#include "capture/ptrace/syscall_repair.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "capture/ptrace/timeouts.h"
#include "capture/ptrace/transfers.h"
#include "support/clock.h"
#include "support/proc_files.h"

void jl_syscall_repair_interrupt(struct jl_syscall_repair *repair, uint32_t tid)
{
    repair->is_disturbed = ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
}

/*
 * A thread that is let go from a stop at a call's entry is woken as if by a signal, which cuts that
 * call short. So one that may be heading for such a stop is first brought to another.
 */
bool jl_syscall_repair_wind_down(struct jl_syscall_repair *repair)
{
    bool is_unfinished = repair->part_size || repair->recall.is_rewound;
    if (jl_syscall_repair_is_watching(repair) && !repair->entered_at && !is_unfinished &&
        !repair->is_disturbed)
        jl_syscall_repair_interrupt(repair, repair->tid);
    repair->is_ending = true;
    return is_unfinished || repair->is_disturbed;
}

#define LONG_CALL (JL_MILLISECOND / 10) /* beside this, two stops cost little */

enum {
    LARGE_TRANSFER = 32 << 10,
    CALLS_WATCHED_AFTER_TRANSFER = 8
};

static void set_result(uint32_t tid, struct jl_kernel_registers *registers, int64_t result)
{
    jl_set_syscall_result(registers, result);
    (void)jl_ptrace_set_registers(tid, registers);
}

static bool has_failed_with(const struct jl_kernel_registers *registers, int cause)
{
    return jl_is_in_syscall(registers) && jl_syscall_result(registers) == -cause;
}

static bool will_restart(const struct jl_kernel_registers *registers)
{
    uint64_t cause = -(uint64_t)jl_syscall_result(registers);
    return jl_is_in_syscall(registers) && cause >= JL_FIRST_RESTART_RESULT &&
           cause <= JL_LAST_RESTART_RESULT;
}

/* Whether the thread, if it were not traced, would not have been woken for this. */
static bool is_our_doing(uint32_t tid, int signal)
{
    if (!signal)
        return true;
    struct jl_proc_status status = jl_read_thread_status(tid);
    if (!status.pid || status.caught_signals >> (signal - 1) & 1)
        return false;
    return signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT ||
           status.ignored_signals >> (signal - 1) & 1;
}

static void begin_next_part(struct jl_syscall_repair *repair, uint32_t tid,
                            const struct jl_kernel_registers *own, int signal)
{
    struct jl_syscall next, call = jl_syscall_in(own);
    uint64_t size = jl_transfer_next_part(tid, &call, (uint64_t)jl_syscall_result(own), &next);
    if (!size || !is_our_doing(tid, signal) || !jl_is_native_syscall(tid, own))
        return;
    struct jl_kernel_registers registers = *own;
    jl_rewind_to_syscall(&registers, &next);
    if (!jl_ptrace_set_registers(tid, &registers))
        return;
    repair->own_registers = *own;
    repair->part_size = size;
    repair->calls_to_watch = CALLS_WATCHED_AFTER_TRANSFER;
}

static void end_part(struct jl_syscall_repair *repair, uint32_t tid,
                     struct jl_kernel_registers *registers, int64_t moved)
{
    *registers = repair->own_registers;
    set_result(tid, registers, jl_syscall_result(registers) + moved);
    repair->part_size = 0;
}

static void set_deadline(struct jl_syscall_repair *repair, uint32_t tid,
                         const struct jl_kernel_registers *registers, uint64_t began_at)
{
    if (!began_at || repair->deadline)
        return;
    struct jl_syscall call = jl_syscall_in(registers);
    struct jl_call_timeout timeout = jl_timeout_of(tid, &call);
    if (!timeout.length)
        return;
    repair->deadline = began_at + timeout.length;
    repair->timed_number = call.number;
    repair->timeout_result = timeout.result;
}

/* At the exit of a watched call that gave EINTR. */
static bool has_timed_out(struct jl_syscall_repair *repair, uint32_t tid,
                          const struct jl_kernel_registers *registers)
{
    set_deadline(repair, tid, registers, repair->entered_at);
    if (!repair->deadline || jl_now() < repair->deadline)
        return false;
    repair->deadline = 0;
    return true;
}

static bool exists_to_wait(uint64_t number)
{
    static const uint64_t waiting_calls[] = {
        SYS_futex,    SYS_nanosleep, SYS_clock_nanosleep, SYS_ppoll,
        SYS_pselect6, SYS_wait4,     SYS_waitid,          SYS_rt_sigsuspend,
#ifdef SYS_poll /* newer ports of Linux lack these three */
        SYS_poll,     SYS_select,    SYS_pause,
#endif
    };
    for (size_t i = 0; i < JL_COUNT_OF(waiting_calls); i++)
        if (number == waiting_calls[i])
            return true;
    return jl_has_timeout_argument(number);
}

static void repair_at_stop(struct jl_syscall_repair *repair, uint32_t tid,
                           struct jl_kernel_registers *registers, int signal, uint64_t asleep_since)
{
    repair->tid = tid;
    repair->is_disturbed = false;
    repair->entered_at = 0;
    /* The part has not begun, and a signal handler must find the call as the program made it. */
    if (repair->part_size)
        end_part(repair, tid, registers, 0);
    if (!jl_is_in_syscall(registers))
        return;
    if (jl_syscall_result(registers) > 0) {
        begin_next_part(repair, tid, registers, signal);
        if (repair->part_size)
            set_deadline(repair, tid, registers, asleep_since);
        else
            repair->deadline = 0;
        return;
    }
    /* Only close has done its work by the time that it gives EINTR. */
    if (has_failed_with(registers, EINTR) && jl_syscall_in(registers).number != SYS_close &&
        jl_is_native_syscall(tid, registers)) {
        jl_recall_restart(&repair->recall, tid, registers, is_our_doing(tid, signal));
        /* A connect is always watched, as its result may need mending. */
        bool is_connect = jl_syscall_in(registers).number == SYS_connect;
        set_deadline(repair, tid, registers, !asleep_since && is_connect ? jl_now() : asleep_since);
    }
    if (repair->deadline && !is_our_doing(tid, signal))
        repair->deadline = 0;
    /* A call that starts afresh each time, as fallocate can, would never end if stopped again. */
    if (will_restart(registers) && !exists_to_wait(jl_syscall_in(registers).number))
        repair->calls_to_watch = JL_MAX(repair->calls_to_watch, 1U);
}

static void finish_stop(struct jl_syscall_repair *repair, uint32_t tid,
                        const struct jl_kernel_registers *registers, int signal)
{
    jl_recall_note(&repair->recall, tid, registers, signal);
    /* A call that may need more repair is followed at once by another stop. */
    repair->recall.is_watched = jl_syscall_repair_is_watching(repair) || repair->is_disturbed;
}

void jl_syscall_repair_at_stop(struct jl_syscall_repair *repair, uint32_t tid,
                               struct jl_kernel_registers *registers, int signal,
                               uint64_t asleep_since)
{
    if (!repair->part_size)
        jl_recall_at_stop(&repair->recall, tid, registers, asleep_since != 0);
    repair_at_stop(repair, tid, registers, signal, asleep_since);
    finish_stop(repair, tid, registers, signal);
}

/* These two return whether the call may need more repair, which only another kind of stop allows.
 */
static bool leave_part(struct jl_syscall_repair *repair, uint32_t tid,
                       struct jl_kernel_registers *registers)
{
    int64_t moved = jl_syscall_result(registers);
    bool is_cut = will_restart(registers) || (moved > 0 && repair->is_disturbed);
    bool is_whole = (uint64_t)moved == repair->part_size;
    end_part(repair, tid, registers, JL_MAX(moved, 0));
    if (moved == -EINTR)
        return !has_timed_out(repair, tid, registers);
    repair->deadline = 0;
    return is_cut || is_whole;
}

static bool leave_own_call(struct jl_syscall_repair *repair, uint32_t tid,
                           struct jl_kernel_registers *registers)
{
    int64_t result = jl_syscall_result(registers);
    bool is_transfer = result > 0 && jl_is_transfer(jl_syscall_in(registers).number);
    if (is_transfer && result >= LARGE_TRANSFER && jl_now() - repair->entered_at >= LONG_CALL)
        repair->calls_to_watch = CALLS_WATCHED_AFTER_TRANSFER;
    else if (repair->calls_to_watch && !will_restart(registers))
        repair->calls_to_watch--;
    /* To the kernel, a connect that was restarted is a second one. */
    if (repair->deadline && repair->timed_number == SYS_connect && result == -EALREADY)
        set_result(tid, registers, repair->timeout_result);
    if (!has_failed_with(registers, EINTR)) {
        repair->deadline = 0;
        return is_transfer && repair->is_disturbed;
    }
    if (!has_timed_out(repair, tid, registers))
        return true;
    set_result(tid, registers, repair->timeout_result);
    return false;
}

static void repair_at_boundary(struct jl_syscall_repair *repair, uint32_t tid,
                               struct jl_kernel_registers *registers)
{
    if (!repair->entered_at && has_failed_with(registers, ENOSYS)) {
        repair->entered_at = jl_now();
        if (repair->part_size)
            *registers = repair->own_registers;
        if (jl_syscall_in(registers).number != repair->timed_number)
            repair->deadline = 0;
        return;
    }
    bool needs_more = repair->part_size ? leave_part(repair, tid, registers)
                                        : leave_own_call(repair, tid, registers);
    repair->entered_at = 0;
    repair->is_disturbed = false;
    if (needs_more) /* it then stops again before it is back in the program */
        jl_syscall_repair_interrupt(repair, tid);
}

void jl_syscall_repair_at_boundary(struct jl_syscall_repair *repair, uint32_t tid,
                                   struct jl_kernel_registers *registers)
{
    jl_recall_at_boundary(&repair->recall, tid, registers);
    repair_at_boundary(repair, tid, registers);
    finish_stop(repair, tid, registers, 0);
}

bool jl_is_in_waiting_call(const struct jl_kernel_registers *registers)
{
    return will_restart(registers) || exists_to_wait(jl_syscall_in(registers).number);
}
