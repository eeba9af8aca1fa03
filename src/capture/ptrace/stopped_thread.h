/* The registers of a thread in a ptrace stop, and the system call that they describe. */
#ifndef JL_CAPTURE_PTRACE_STOPPED_THREAD_H
#define JL_CAPTURE_PTRACE_STOPPED_THREAD_H

#include "arch/capture.h"

struct jl_syscall {
    uint64_t number, arguments[JL_SYSCALL_ARGUMENTS];
};

/*
 * Returns only when the thread has left its CPU, so its times are then final. False for a 32-bit
 * thread.
 */
bool jl_ptrace_get_registers(uint32_t tid, struct jl_kernel_registers *registers);
bool jl_ptrace_set_registers(uint32_t tid, const struct jl_kernel_registers *registers);

/* The rest need a host with a jl_syscall_layout. */
bool jl_is_in_syscall(const struct jl_kernel_registers *registers);
struct jl_syscall jl_syscall_in(const struct jl_kernel_registers *registers);
int64_t jl_syscall_result(const struct jl_kernel_registers *registers);
void jl_set_syscall_result(struct jl_kernel_registers *registers, int64_t result);

/* Whether the call was made with the host's usual instruction, and so has the host's numbers. */
bool jl_is_native_syscall(uint32_t tid, const struct jl_kernel_registers *registers);

/* Turns the registers at the end of a native call into those just before another call. */
void jl_rewind_to_syscall(struct jl_kernel_registers *registers, const struct jl_syscall *call);

#endif
