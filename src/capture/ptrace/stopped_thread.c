#include "capture/ptrace/stopped_thread.h"

#include <elf.h>
#include <errno.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "capture/registers.h"

enum {
    WORD = sizeof(uint64_t)
};

static bool transfer_registers(int request, uint32_t tid, void *registers)
{
    size_t size = (size_t)jl_capture_host()->ptrace_word_count * WORD;
    struct iovec buffer = {registers, size};
    return ptrace(request, (pid_t)tid, (long)NT_PRSTATUS, &buffer) == 0 && buffer.iov_len == size;
}

bool jl_ptrace_get_registers(uint32_t tid, struct jl_kernel_registers *registers)
{
    const struct jl_capture_cpu *host = jl_capture_host();
    *registers = (struct jl_kernel_registers){0};
    registers->words[host->syscalls->number_word] = UINT64_MAX;
    if (host->thread_pointer_regset)
        (void)ptrace(PTRACE_GETREGSET, (pid_t)tid, (long)host->thread_pointer_regset,
                     &(struct iovec){&registers->words[host->thread_pointer_word], WORD});
    return transfer_registers(PTRACE_GETREGSET, tid, registers);
}

bool jl_ptrace_set_registers(uint32_t tid, const struct jl_kernel_registers *registers)
{
    return transfer_registers(PTRACE_SETREGSET, tid, (void *)registers);
}

bool jl_is_in_syscall(const struct jl_kernel_registers *registers)
{
    return (int64_t)registers->words[jl_capture_host()->syscalls->number_word] >= 0;
}

struct jl_syscall jl_syscall_in(const struct jl_kernel_registers *registers)
{
    const struct jl_capture_cpu *host = jl_capture_host();
    struct jl_syscall call = {registers->words[host->syscalls->number_word],
                              {registers->words[host->syscalls->first_argument_word]}};
    for (size_t i = 1; i < JL_SYSCALL_ARGUMENTS; i++)
        call.arguments[i] = registers->words[host->register_words[host->syscall_arguments[i]]];
    return call;
}

int64_t jl_syscall_result(const struct jl_kernel_registers *registers)
{
    return (int64_t)registers->words[jl_capture_host()->syscalls->result_word];
}

void jl_set_syscall_result(struct jl_kernel_registers *registers, int64_t result)
{
    registers->words[jl_capture_host()->syscalls->result_word] = (uint64_t)result;
}

bool jl_ptrace_get_syscall_info(uint32_t tid, struct jl_syscall_info *info)
{
    const int get_syscall_info = 0x420e;
    *info = (struct jl_syscall_info){0};
    return ptrace(get_syscall_info, tid, sizeof *info, info) > 0;
}

enum jl_syscall_search jl_find_syscall_at(uint32_t tid, uint64_t start)
{
    const struct jl_syscall_layout *layout = jl_capture_host()->syscalls;
    unsigned size = layout->instruction_size;
    /* The word that is read must not reach into a page that the instruction is not in. */
    uint64_t address = start % WORD + size <= WORD ? start - start % WORD : start;
    errno = 0;
    uint64_t word = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, address, 0) >> (start - address) * 8;
    if (errno)
        return JL_SYSCALL_UNREADABLE;
    return (word & ((UINT64_C(1) << size * 8) - 1)) == layout->instruction ? JL_SYSCALL_FOUND
                                                                           : JL_SYSCALL_ABSENT;
}

bool jl_is_native_syscall(uint32_t tid, const struct jl_kernel_registers *registers)
{
    const struct jl_capture_cpu *host = jl_capture_host();
    struct jl_syscall_info info;
    enum jl_syscall_search found =
        jl_find_syscall_at(tid, registers->words[host->pc_word] - host->syscalls->instruction_size);
    if (found != JL_SYSCALL_UNREADABLE)
        return found == JL_SYSCALL_FOUND;
    return jl_ptrace_get_syscall_info(tid, &info) && (info.audit_arch & __AUDIT_ARCH_64BIT);
}

void jl_rewind_to_syscall(struct jl_kernel_registers *registers, const struct jl_syscall *call)
{
    const struct jl_capture_cpu *host = jl_capture_host();
    registers->words[host->pc_word] -= host->syscalls->instruction_size;
    registers->words[host->syscalls->number_word] = UINT64_MAX;
    registers->words[host->syscalls->next_number_word] = call->number;
    for (size_t i = 0; i < JL_SYSCALL_ARGUMENTS; i++)
        registers->words[host->register_words[host->syscall_arguments[i]]] = call->arguments[i];
}
