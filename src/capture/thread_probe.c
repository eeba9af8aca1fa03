#include "capture/thread_probe.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "capture/registers.h"

void jl_thread_probe_init(struct jl_thread_probe *probe, uint32_t pid, uint32_t tid)
{
    *probe = (struct jl_thread_probe){pid, tid, jl_thread_file_open(pid, tid, "schedstat"),
                                      jl_thread_file_open(pid, tid, "stat")};
}

void jl_thread_probe_deinit(struct jl_thread_probe *probe)
{
    if (probe->times_file >= 0)
        close(probe->times_file);
    if (probe->stat_file >= 0)
        close(probe->stat_file);
}

static bool read_coarse_times(const struct jl_thread_probe *probe, struct jl_thread_times *times)
{
    struct jl_proc_stat stat;
    if (!jl_thread_probe_stat(probe, &stat))
        return false;
    *times = (struct jl_thread_times){stat.cpu_time};
    return true;
}

bool jl_thread_probe_times(const struct jl_thread_probe *probe, struct jl_thread_times *times)
{
    char text[96], *at;
    if (!jl_reread_text(probe->times_file, text, sizeof text) || !strcmp(text, "0 0 0"))
        return read_coarse_times(probe, times);
    times->running = strtoull(text, &at, 10);
    times->queued = strtoull(at, &at, 10);
    times->turns = strtoull(at, NULL, 10);
    return true;
}

bool jl_read_thread_times(uint32_t pid, uint32_t tid, struct jl_thread_times *times)
{
    struct jl_thread_probe probe;
    jl_thread_probe_init(&probe, pid, tid);
    bool was_read = jl_thread_probe_times(&probe, times);
    jl_thread_probe_deinit(&probe);
    return was_read;
}

bool jl_thread_probe_stat(const struct jl_thread_probe *probe, struct jl_proc_stat *stat)
{
    return jl_reread_stat(probe->stat_file, stat);
}

/* "running", "-1 SP PC", or "NUMBER ARGUMENT... SP PC". */
bool jl_thread_probe_call(const struct jl_thread_probe *probe, struct jl_blocked_call *call)
{
    char text[256], *at;
    if (!jl_thread_file_read(probe->pid, probe->tid, "syscall", text, sizeof text))
        return false;
    *call = (struct jl_blocked_call){strtol(text, &at, 10)};
    if (at == text) {
        errno = EAGAIN;
        return false;
    }
    for (size_t i = 0; call->number >= 0 && i < JL_SYSCALL_ARGUMENTS; i++)
        call->arguments[i] = strtoull(at, &at, 16);
    call->sp = strtoull(at, &at, 16);
    call->pc = strtoull(at, &at, 16);
    return true;
}

bool jl_thread_probe_sleeper(const struct jl_thread_probe *probe, struct jl_registers *registers)
{
    struct jl_blocked_call call;
    if (!jl_thread_probe_call(probe, &call))
        return false;
    *registers = (struct jl_registers){.pc = {call.pc}};
    const struct jl_capture_cpu *host = jl_capture_host();
    jl_register_set(registers, host->cpu->sp, call.sp);
    for (size_t i = 0; call.number >= 0 && i < JL_SYSCALL_ARGUMENTS; i++)
        jl_register_set(registers, host->syscall_arguments[i], call.arguments[i]);
    return true;
}
