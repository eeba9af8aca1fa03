#include "capture/ptrace/syscall_repair.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "capture/registers.h"
#include "support/clock.h"

bool jl_syscall_repair_is_possible(void)
{
#ifdef __x86_64__
    return true;
#else
    return false;
#endif
}

#ifdef __x86_64__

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
    bool is_third_argument; /* the timeout is; otherwise the fourth */
    bool is_milliseconds;   /* otherwise it points to a timespec */
    int timeout_result;
} timed_calls[] = {
    {SYS_epoll_wait, false, true, 0},
    {SYS_epoll_pwait, false, true, 0},
    {EPOLL_PWAIT2, false, false, 0},
    {SYS_semtimedop, false, false, -EAGAIN},
    {SYS_rt_sigtimedwait, true, false, -EAGAIN},
};

static const struct timed_call *find_timed_call(uint64_t number)
{
    for (size_t i = 0; i < JL_COUNT_OF(timed_calls); i++)
        if (timed_calls[i].number == number)
            return &timed_calls[i];
    return NULL;
}

/* Returns 0 if there is none. */
static uint64_t timeout_of(uint32_t tid, const struct user_regs_struct *registers)
{
    const struct timed_call *call = find_timed_call(registers->orig_rax);
    if (!call)
        return 0;
    uint64_t argument = call->is_third_argument ? registers->rdx : registers->r10;
    if (call->is_milliseconds)
        return (int)argument > 0 ? (uint32_t)argument * JL_MILLISECOND : 0;
    errno = 0;
    struct timespec timeout = {ptrace(PTRACE_PEEKDATA, tid, argument, 0),
                               ptrace(PTRACE_PEEKDATA, tid, argument + sizeof(time_t), 0)};
    return errno || timeout.tv_sec > INT32_MAX ? 0 : jl_nanoseconds(timeout);
}

static void set_result(uint32_t tid, struct user_regs_struct *registers, int result)
{
    registers->rax = (uint64_t)(int64_t)result;
    (void)ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), registers->rax);
}

static bool has_failed_with(const struct user_regs_struct *registers, int cause)
{
    return (int64_t)registers->orig_rax >= 0 && (int64_t)registers->rax == -cause;
}

void jl_syscall_repair_at_stop(struct jl_syscall_repair *repair, uint32_t tid,
                               struct user_regs_struct *registers, uint64_t asleep_since)
{
    /* Only close has done its work by the time that it gives EINTR. */
    if (!has_failed_with(registers, EINTR) || registers->orig_rax == SYS_close ||
        !jl_registers_from_kernel(registers).known)
        return;
    set_result(tid, registers, -RESTART_UNLESS_HANDLED);
    uint64_t timeout = asleep_since && !repair->deadline ? timeout_of(tid, registers) : 0;
    if (timeout)
        *repair = (struct jl_syscall_repair){asleep_since + timeout, registers->orig_rax};
}

void jl_syscall_repair_at_boundary(struct jl_syscall_repair *repair, uint32_t tid,
                                   struct user_regs_struct *registers)
{
    bool is_same_call = repair->deadline && registers->orig_rax == repair->number;
    if (is_same_call && has_failed_with(registers, ENOSYS))
        return; /* its entry */
    if (is_same_call && has_failed_with(registers, EINTR)) {
        if (jl_now() < repair->deadline)
            return; /* another signal, whose stop comes next */
        set_result(tid, registers, find_timed_call(repair->number)->timeout_result);
    }
    repair->deadline = 0;
}

bool jl_is_in_waiting_call(const struct user_regs_struct *registers)
{
    static const uint64_t waiting_calls[] = {
        SYS_futex,    SYS_nanosleep, SYS_clock_nanosleep, SYS_poll,  SYS_ppoll,        SYS_select,
        SYS_pselect6, SYS_wait4,     SYS_waitid,          SYS_pause, SYS_rt_sigsuspend};
    if ((int64_t)registers->orig_rax < 0)
        return false;
    for (size_t i = 0; i < JL_COUNT_OF(waiting_calls); i++)
        if (registers->orig_rax == waiting_calls[i])
            return true;
    uint64_t cause = -registers->rax;
    return find_timed_call(registers->orig_rax) ||
           (cause >= FIRST_RESTART_RESULT && cause <= LAST_RESTART_RESULT);
}

#else /* Elsewhere the call's first argument is lost by the time of the stop. */

void jl_syscall_repair_at_stop(struct jl_syscall_repair *repair, uint32_t tid,
                               struct user_regs_struct *registers, uint64_t asleep_since)
{
    (void)repair, (void)tid, (void)registers, (void)asleep_since;
}

void jl_syscall_repair_at_boundary(struct jl_syscall_repair *repair, uint32_t tid,
                                   struct user_regs_struct *registers)
{
    (void)repair, (void)tid, (void)registers;
}

bool jl_is_in_waiting_call(const struct user_regs_struct *registers)
{
    (void)registers;
    return false;
}

#endif
