#include "capture/ptrace/syscall_repair.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "capture/ptrace/transfers.h"
#include "capture/registers.h"
#include "support/clock.h"
#include "support/proc_files.h"
#include "support/remote_memory.h"

bool jl_syscall_repair_is_possible(void)
{
    return jl_capture_host()->syscalls != NULL;
}

void jl_syscall_repair_interrupt(struct jl_syscall_repair *repair, uint32_t tid)
{
    repair->is_disturbed = ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
}

#define LONG_CALL (JL_MILLISECOND / 10) /* beside this, two stops cost little */

enum {
    LARGE_TRANSFER = 32 << 10,
    CALLS_WATCHED_AFTER_TRANSFER = 8
};

/* The kernel's own results, which it turns into a restart or into EINTR. */
enum {
    FIRST_RESTART_RESULT = 512,
    RESTART_UNLESS_HANDLED = 514,
    LAST_RESTART_RESULT = 516
};

enum {
    EPOLL_PWAIT2 = 441 /* newer than some C libraries */
};

static const struct timed_call {
    uint64_t number;
    unsigned timeout_argument; /* counted from 0 */
    bool is_milliseconds;      /* otherwise the argument points to a timespec */
    int timeout_result;
} timed_calls[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, 3, true, 0},
#endif
    {SYS_epoll_pwait, 3, true, 0},       {EPOLL_PWAIT2, 3, false, 0},
    {SYS_semtimedop, 3, false, -EAGAIN}, {SYS_rt_sigtimedwait, 2, false, -EAGAIN},
};

static const struct timed_call *find_timed_call(uint64_t number)
{
    for (size_t i = 0; i < JL_COUNT_OF(timed_calls); i++)
        if (timed_calls[i].number == number)
            return &timed_calls[i];
    return NULL;
}

/* Returns 0 if there is none. */
static uint64_t timeout_of(uint32_t tid, const struct jl_kernel_registers *registers)
{
    const struct timed_call *call = find_timed_call(jl_syscall_in(registers).number);
    if (!call)
        return 0;
    uint64_t argument = jl_syscall_in(registers).arguments[call->timeout_argument];
    if (call->is_milliseconds)
        return (int)argument > 0 ? (uint32_t)argument * JL_MILLISECOND : 0;
    struct timespec timeout;
    if (jl_remote_read(tid, argument, &timeout, sizeof timeout) != sizeof timeout)
        return 0;
    return timeout.tv_sec > INT32_MAX ? 0 : jl_nanoseconds(timeout);
}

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
    return jl_is_in_syscall(registers) && cause >= FIRST_RESTART_RESULT &&
           cause <= LAST_RESTART_RESULT;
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
    uint64_t timeout = began_at && !repair->deadline ? timeout_of(tid, registers) : 0;
    if (!timeout)
        return;
    repair->deadline = began_at + timeout;
    repair->timed_number = jl_syscall_in(registers).number;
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
    return find_timed_call(number) != NULL;
}

void jl_syscall_repair_at_stop(struct jl_syscall_repair *repair, uint32_t tid,
                               struct jl_kernel_registers *registers, int signal,
                               uint64_t asleep_since)
{
    repair->is_disturbed = false;
    repair->entered_at = 0;
    /* The part has not begun, and a signal handler must find the call as the program made it. */
    if (repair->part_size)
        end_part(repair, tid, registers, 0);
    if (!jl_is_in_syscall(registers))
        return;
    if (jl_syscall_result(registers) > 0) {
        begin_next_part(repair, tid, registers, signal);
        return;
    }
    /* Only close has done its work by the time that it gives EINTR. */
    if (has_failed_with(registers, EINTR) && jl_syscall_in(registers).number != SYS_close &&
        jl_is_native_syscall(tid, registers)) {
        set_result(tid, registers, -RESTART_UNLESS_HANDLED);
        set_deadline(repair, tid, registers, asleep_since);
    }
    if (repair->deadline && !is_our_doing(tid, signal))
        repair->deadline = 0;
    /* A call that starts afresh each time, as fallocate can, would never end if stopped again. */
    if (will_restart(registers) && !exists_to_wait(jl_syscall_in(registers).number))
        repair->calls_to_watch = JL_MAX(repair->calls_to_watch, 1U);
}

/* These two return whether the call may need more repair, which only another kind of stop allows.
 */
static bool leave_part(struct jl_syscall_repair *repair, uint32_t tid,
                       struct jl_kernel_registers *registers)
{
    int64_t moved = jl_syscall_result(registers);
    bool is_cut = will_restart(registers) || moved == -EINTR || (moved > 0 && repair->is_disturbed);
    bool is_whole = (uint64_t)moved == repair->part_size;
    end_part(repair, tid, registers, JL_MAX(moved, 0));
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
    if (!has_failed_with(registers, EINTR)) {
        repair->deadline = 0;
        return is_transfer && repair->is_disturbed;
    }
    set_deadline(repair, tid, registers, repair->entered_at);
    if (!repair->deadline || jl_now() < repair->deadline)
        return true;
    set_result(tid, registers, find_timed_call(repair->timed_number)->timeout_result);
    repair->deadline = 0;
    return false;
}

void jl_syscall_repair_at_boundary(struct jl_syscall_repair *repair, uint32_t tid,
                                   struct jl_kernel_registers *registers)
{
    if (!repair->entered_at && has_failed_with(registers, ENOSYS)) {
        repair->entered_at = jl_now();
        if (jl_syscall_in(registers).number != repair->timed_number)
            repair->deadline = 0;
        if (repair->part_size)
            *registers = repair->own_registers;
        return;
    }
    bool needs_more = repair->part_size ? leave_part(repair, tid, registers)
                                        : leave_own_call(repair, tid, registers);
    repair->entered_at = 0;
    repair->is_disturbed = false;
    if (needs_more) /* it then stops again before it is back in the program */
        jl_syscall_repair_interrupt(repair, tid);
}

bool jl_is_in_waiting_call(const struct jl_kernel_registers *registers)
{
    return will_restart(registers) || exists_to_wait(jl_syscall_in(registers).number);
}
