/* Looks at one running thread from outside, through /proc, without disturbing it. */
#ifndef JL_CAPTURE_THREAD_PROBE_H
#define JL_CAPTURE_THREAD_PROBE_H

#include "arch/capture.h"
#include "capture/event.h"
#include "support/proc_files.h"

/* The scheduler's accounts. They are exact for a thread that is off the run queue. */
struct jl_thread_times {
    uint64_t running; /* on a CPU */
    uint64_t queued;  /* ready, and waiting for a CPU */
    uint64_t turns;   /* times that it was given a CPU; always 0 where the kernel does not say */
};

struct jl_thread_probe {
    uint32_t pid, tid;
    int times_file, stat_file; /* or -1 */
};

void jl_thread_probe_init(struct jl_thread_probe *probe, uint32_t pid, uint32_t tid);
void jl_thread_probe_deinit(struct jl_thread_probe *probe);

/* These fail when the thread is gone. */
bool jl_thread_probe_times(const struct jl_thread_probe *probe, struct jl_thread_times *times);
bool jl_thread_probe_stat(const struct jl_thread_probe *probe, struct jl_proc_stat *stat);

/* For a single look, with no probe kept. */
bool jl_read_thread_times(uint32_t pid, uint32_t tid, struct jl_thread_times *times);

static inline bool jl_thread_has_run(struct jl_thread_times before, struct jl_thread_times after)
{
    return before.running != after.running || before.turns != after.turns;
}

struct jl_blocked_call {
    long number; /* negative if the thread is in no system call, as during a page fault */
    uint64_t arguments[JL_SYSCALL_ARGUMENTS], sp, pc;
};

/* These two set errno; EAGAIN if it is awake. The second gives the same as registers. */
bool jl_thread_probe_call(const struct jl_thread_probe *probe, struct jl_blocked_call *call);
bool jl_thread_probe_sleeper(const struct jl_thread_probe *probe, struct jl_registers *registers);

#endif
