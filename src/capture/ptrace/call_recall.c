#include "capture/ptrace/call_recall.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/array.h"
#include "capture/ptrace/stopped_thread.h"
#include "capture/ptrace/timeouts.h"
#include "capture/registers.h"
#include "support/proc_files.h"
#include "support/remote_memory.h"

enum {
    MAX_CALLS_IN_HANDLER = 64 /* a handler that leaves by longjmp never returns */
};

static const struct jl_syscall_layout *layout(void)
{
    return jl_capture_host()->syscalls;
}

bool jl_recall_is_possible(void)
{
    struct utsname system;
    return !layout()->is_forgotten ||
           (uname(&system) == 0 && strverscmp(system.release, "5.3") >= 0);
}

void jl_recall_init(struct jl_call_recall *recall, uint32_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/mem", tid);
    int memory = layout()->is_forgotten ? open(path, O_RDONLY | O_CLOEXEC) : 0;
    recall->memory = JL_MAX(memory, 0);
}

void jl_recall_deinit(struct jl_call_recall *recall)
{
    if (recall->memory)
        close(recall->memory);
}

static enum jl_syscall_search find_syscall(const struct jl_call_recall *recall, uint32_t tid,
                                           uint64_t address)
{
    uint32_t instruction = 0;
    size_t size = layout()->instruction_size;
    if (!recall->memory ||
        pread(recall->memory, &instruction, size, (off_t)address) != (ssize_t)size)
        return jl_find_syscall_at(tid, address);
    return instruction == layout()->instruction ? JL_SYSCALL_FOUND : JL_SYSCALL_ABSENT;
}

static uint64_t *pc_of(struct jl_kernel_registers *registers)
{
    return &registers->words[jl_capture_host()->pc_word];
}

static uint64_t sp_of(const struct jl_kernel_registers *registers)
{
    const struct jl_capture_cpu *host = jl_capture_host();
    return registers->words[host->register_words[host->cpu->sp]];
}

static void set_call(struct jl_kernel_registers *registers, uint64_t number, uint64_t argument)
{
    registers->words[layout()->number_word] = number;
    registers->words[layout()->first_argument_word] = argument;
}

static bool is_caught(uint32_t tid, int signal)
{
    return signal && jl_read_thread_status(tid).caught_signals >> (signal - 1) & 1;
}

/*
 * The kernel still has the argument, but tells it only at some kinds of stop. It takes the kind
 * from the stop's siginfo, which a tracer may change and change back.
 */
static bool ask_first_argument(uint32_t tid, uint64_t *argument)
{
    siginfo_t real, other = {.si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
    struct jl_syscall_info info;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &real) != 0 ||
        ptrace(PTRACE_SETSIGINFO, tid, NULL, &other) != 0)
        return false;
    bool is_told = jl_ptrace_get_syscall_info(tid, &info) && info.stop == JL_STOP_AT_FILTER;
    (void)ptrace(PTRACE_SETSIGINFO, tid, NULL, &real);
    *argument = info.call.arguments[0];
    return is_told;
}

static bool is_after_last_call(const struct jl_call_recall *recall,
                               struct jl_kernel_registers *registers)
{
    return *pc_of(registers) == recall->pc && sp_of(registers) == recall->sp;
}

/* The kernel has already rewound a call that it will restart by itself. */
static void recall_restarting_call(const struct jl_call_recall *recall, uint32_t tid,
                                   struct jl_kernel_registers *registers)
{
    uint64_t argument;
    if (find_syscall(recall, tid, *pc_of(registers)) != JL_SYSCALL_FOUND ||
        !ask_first_argument(tid, &argument) || argument != (uint64_t)jl_syscall_result(registers))
        return;
    set_call(registers, registers->words[layout()->next_number_word], argument);
    jl_set_syscall_result(registers, -JL_FIRST_RESTART_RESULT);
    *pc_of(registers) += layout()->instruction_size;
}

static bool is_below_sp(uint32_t tid, const struct jl_kernel_registers *registers, size_t depth,
                        const uint64_t *words, size_t count)
{
    struct jl_kernel_registers found;
    size_t size = count * sizeof *words;
    return jl_remote_read(tid, sp_of(registers) - depth, found.words, size) == size &&
           memcmp(found.words, words, size) == 0;
}

/* The frame record at its top is the first part that later calls overwrite. */
static bool has_left_signal_frame(uint32_t tid, const struct jl_kernel_registers *registers)
{
    const struct jl_capture_cpu *host = jl_capture_host();
    const uint64_t *record = &registers->words[host->register_words[host->cpu->fp]];
    return is_below_sp(tid, registers, 2 * sizeof *record, record, 2) &&
           is_below_sp(tid, registers, layout()->signal_frame_depth, registers->words,
                       host->pc_word + 1);
}

/* What the kernel then has for the call's first argument is whatever the handler left. */
static bool is_back_from_handler(const struct jl_call_recall *recall, uint32_t tid,
                                 struct jl_kernel_registers *registers)
{
    if (*pc_of(registers) == recall->return_pc && sp_of(registers) == recall->return_sp)
        return true;
    return !recall->has_met_handler && has_left_signal_frame(tid, registers);
}

static void note_handler(struct jl_call_recall *recall, const struct jl_kernel_registers *registers)
{
    recall->return_pc = registers->words[jl_capture_host()->pc_word];
    recall->return_sp = sp_of(registers);
    recall->has_met_handler = true;
}

static void recall_by_code(struct jl_call_recall *recall, uint32_t tid,
                           struct jl_kernel_registers *registers, bool was_asleep)
{
    uint64_t number = registers->words[layout()->next_number_word], argument;
    enum jl_syscall_search found =
        find_syscall(recall, tid, *pc_of(registers) - layout()->instruction_size);
    bool is_woken_wait =
        was_asleep && jl_syscall_result(registers) == -EINTR && jl_has_timeout_argument(number);
    if (found == JL_SYSCALL_ABSENT) {
        recall_restarting_call(recall, tid, registers);
    } else if (is_back_from_handler(recall, tid, registers)) {
        note_handler(recall, registers);
        recall->calls_left_in_handler = 1; /* more stops may come here before its next call */
    } else if ((found == JL_SYSCALL_FOUND || is_woken_wait) && ask_first_argument(tid, &argument)) {
        set_call(registers, number, argument);
    }
}

void jl_recall_at_stop(struct jl_call_recall *recall, uint32_t tid,
                       struct jl_kernel_registers *registers, bool was_asleep)
{
    if (!layout()->is_forgotten)
        return;
    bool is_rewound = recall->is_rewound && sp_of(registers) == recall->sp &&
                      *pc_of(registers) + layout()->instruction_size == recall->pc;
    recall->is_rewound = false;
    if (is_rewound) { /* whether it is restarted is decided afresh, for this signal */
        *pc_of(registers) = recall->pc;
        jl_set_syscall_result(registers, -EINTR);
        (void)jl_ptrace_set_registers(tid, registers);
    }
    if (!recall->is_watched)
        recall_by_code(recall, tid, registers, was_asleep);
    else if (is_after_last_call(recall, registers))
        set_call(registers, recall->number, recall->first_argument);
    else
        recall_restarting_call(recall, tid, registers);
}

static void count_entry(struct jl_call_recall *recall, uint64_t number)
{
    if (!recall->handlers) {
        recall->calls_left_in_handler = 0;
        recall->return_pc = 0;
    } else if (number == SYS_rt_sigreturn) {
        recall->handlers--;
    } else if (--recall->calls_left_in_handler == 0) {
        recall->handlers = 0;
    }
}

void jl_recall_at_boundary(struct jl_call_recall *recall, uint32_t tid,
                           struct jl_kernel_registers *registers)
{
    struct jl_syscall_info info;
    if (!layout()->is_forgotten || !jl_ptrace_get_syscall_info(tid, &info))
        return;
    if (info.stop == JL_STOP_AT_ENTRY) {
        recall->is_rewound = false;
        count_entry(recall, info.call.number);
        set_call(registers, info.call.number, info.call.arguments[0]);
        jl_set_syscall_result(registers, -ENOSYS);
    } else if (recall->is_watched && is_after_last_call(recall, registers) &&
               recall->number != SYS_rt_sigreturn) {
        set_call(registers, recall->number, recall->first_argument);
    }
}

void jl_recall_restart(struct jl_call_recall *recall, uint32_t tid,
                       struct jl_kernel_registers *registers, bool is_our_doing)
{
    struct jl_kernel_registers rewound = *registers;
    struct jl_syscall call = jl_syscall_in(registers);
    jl_set_syscall_result(registers, -JL_RESTART_UNLESS_HANDLED);
    if (!layout()->is_forgotten) {
        (void)jl_ptrace_set_registers(tid, registers);
    } else if (is_our_doing) {
        jl_rewind_to_syscall(&rewound, &call);
        recall->is_rewound = jl_ptrace_set_registers(tid, &rewound);
    }
}

void jl_recall_note(struct jl_call_recall *recall, uint32_t tid,
                    const struct jl_kernel_registers *registers, int signal)
{
    if (!layout()->is_forgotten)
        return;
    bool is_in_call = jl_is_in_syscall(registers);
    struct jl_syscall call = jl_syscall_in(registers);
    recall->number = call.number;
    recall->first_argument = call.arguments[0];
    recall->pc = is_in_call ? registers->words[jl_capture_host()->pc_word] : 0;
    recall->sp = sp_of(registers);
    if ((is_in_call || recall->calls_left_in_handler) && is_caught(tid, signal)) {
        if (!recall->calls_left_in_handler)
            note_handler(recall, registers);
        recall->handlers++;
        recall->calls_left_in_handler = MAX_CALLS_IN_HANDLER;
    }
}
