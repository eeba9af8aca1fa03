/*
 * Hides a ptrace stop from the system call that it broke into. That happens when a thread is in a
 * call as we stop it, and when it gets a signal that it ignores, which wakes only a traced thread.
 * The kernel restarts most calls by itself, and the rest are of two kinds.
 *
 * epoll_wait, calls on a socket with a timeout and a few others fail with EINTR, and are restarted.
 * As that would start a timeout afresh, the call is then watched, and ended when the first timeout
 * would have run out.
 *
 * A transfer returns a short count. The thread is then made to run further calls for the rest, and
 * gets its own registers back with the sum. Since its next transfers are likely to be long too,
 * they are watched from entry to exit, and it is not stopped inside them.
 */
#ifndef JL_CAPTURE_PTRACE_SYSCALL_REPAIR_H
#define JL_CAPTURE_PTRACE_SYSCALL_REPAIR_H

#include "capture/ptrace/call_recall.h"

/* Idle when zeroed. */
struct jl_syscall_repair {
    uint64_t deadline; /* not 0: interrupt the thread at this time */
    uint64_t timed_number;
    int timeout_result;

    uint32_t tid;   /* from its first stop */
    bool is_ending; /* the tracer wants to leave, so no more calls are watched */
    unsigned calls_to_watch;
    uint64_t entered_at; /* not 0: it is in a watched call */
    bool is_disturbed;   /* an interrupt is on its way, or has struck the watched call */

    uint64_t part_size; /* not 0: its registers are those of a call of ours */
    struct jl_kernel_registers own_registers;

    struct jl_call_recall recall;
};

void jl_syscall_repair_interrupt(struct jl_syscall_repair *repair, uint32_t tid);

/*
 * At a signal, or at an interrupt, for which signal is 0. The call began at asleep_since or before;
 * 0 if it had just begun. This and the next leave in registers the thread's own.
 */
void jl_syscall_repair_at_stop(struct jl_syscall_repair *repair, uint32_t tid,
                               struct jl_kernel_registers *registers, int signal,
                               uint64_t asleep_since);
/* At the entry or the exit of a call. */
void jl_syscall_repair_at_boundary(struct jl_syscall_repair *repair, uint32_t tid,
                                   struct jl_kernel_registers *registers);

/* Whether to resume the thread with PTRACE_SYSCALL. */
static inline bool jl_syscall_repair_is_watching(const struct jl_syscall_repair *repair)
{
    return repair->entered_at || repair->part_size || repair->recall.is_rewound ||
           (!repair->is_ending && (repair->deadline || repair->calls_to_watch ||
                                   jl_recall_watches_handler(&repair->recall)));
}

/*
 * For a tracer that wants to leave: stops the watching of further calls. Returns whether the thread
 * would still come to harm if it left now.
 */
bool jl_syscall_repair_wind_down(struct jl_syscall_repair *repair);

/* Whether the thread is in a call that exists to wait, or was about to sleep in any other. */
bool jl_is_in_waiting_call(const struct jl_kernel_registers *registers);

#endif
