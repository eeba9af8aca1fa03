/*
 * Hides a ptrace stop from the system call that it broke into. The kernel restarts most calls by
 * itself, but epoll_wait and a few others fail with EINTR. That happens when a thread goes to sleep
 * just as we stop it, and when it gets a signal that it ignores, which wakes only a traced thread.
 * Such a call is restarted. As that would start its timeout afresh, it is then watched, and ended
 * when the first timeout would have run out. If the recorder dies meanwhile, it just waits longer.
 */
#ifndef JL_CAPTURE_PTRACE_SYSCALL_REPAIR_H
#define JL_CAPTURE_PTRACE_SYSCALL_REPAIR_H

#include <sys/user.h>

#include "capture/event.h"

struct jl_syscall_repair {
    uint64_t
        deadline; /* not 0: resume with PTRACE_SYSCALL, and interrupt the thread at this time */
    uint64_t number;
};

bool jl_syscall_repair_is_possible(void);

/* At a signal or an interrupt. The call began at asleep_since or before; 0 if it had just begun. */
void jl_syscall_repair_at_stop(struct jl_syscall_repair *repair, uint32_t tid,
                               struct user_regs_struct *registers, uint64_t asleep_since);
/* At the entry or the exit of a call, while there is a deadline. */
void jl_syscall_repair_at_boundary(struct jl_syscall_repair *repair, uint32_t tid,
                                   struct user_regs_struct *registers);

/* Whether the thread is in a call that exists to wait, or was about to sleep in any other. */
bool jl_is_in_waiting_call(const struct user_regs_struct *registers);

#endif
