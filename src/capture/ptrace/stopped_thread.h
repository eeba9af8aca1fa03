/* The registers of a thread in a ptrace stop, and the system call that they describe. */
#ifndef JL_CAPTURE_PTRACE_STOPPED_THREAD_H
#define JL_CAPTURE_PTRACE_STOPPED_THREAD_H

#include <signal.h>

#include "arch/capture.h"

#define JL_SYSCALL_STOP (SIGTRAP | 0x80) /* the signal of a stop at a call's entry or exit */

struct jl_syscall {
    uint64_t number, arguments[JL_SYSCALL_ARGUMENTS];
};

/* The kernel's own results, which it turns into a restart or into EINTR. */
enum {
    JL_FIRST_RESTART_RESULT = 512,
    JL_RESTART_UNLESS_HANDLED = 514,
    JL_LAST_RESTART_RESULT = 516
};

/* The kernel's struct ptrace_syscall_info, which is newer than some C libraries. */
struct jl_syscall_info {
    uint8_t stop;
    uint32_t audit_arch;
    uint64_t pc, sp;
    struct jl_syscall call; /* at these two kinds of stop */
};

enum {
    JL_STOP_AT_ENTRY = 1,
    JL_STOP_AT_FILTER = 3
};

/* This needs no access to the thread's memory, but Linux 5.3. */
bool jl_ptrace_get_syscall_info(uint32_t tid, struct jl_syscall_info *info);

/*
 * Returns only when the thread has left its CPU, so its times are then final. False for a 32-bit
 * thread.
 */
bool jl_ptrace_get_registers(uint32_t tid, struct jl_kernel_registers *registers);
bool jl_ptrace_set_registers(uint32_t tid, const struct jl_kernel_registers *registers);

bool jl_is_in_syscall(const struct jl_kernel_registers *registers);
struct jl_syscall jl_syscall_in(const struct jl_kernel_registers *registers);
int64_t jl_syscall_result(const struct jl_kernel_registers *registers);
void jl_set_syscall_result(struct jl_kernel_registers *registers, int64_t result);

enum jl_syscall_search {
    JL_SYSCALL_ABSENT,
    JL_SYSCALL_FOUND,
    JL_SYSCALL_UNREADABLE
};

/* Whether the host's usual instruction for a call is at an address. */
enum jl_syscall_search jl_find_syscall_at(uint32_t tid, uint64_t start);

/* Whether the call was made with the host's usual instruction, and so has the host's numbers. */
bool jl_is_native_syscall(uint32_t tid, const struct jl_kernel_registers *registers);

/* Turns the registers at the end of a native call into those just before another call. */
void jl_rewind_to_syscall(struct jl_kernel_registers *registers, const struct jl_syscall *call);

#endif
