/* What the tracer process knows of itself and of each thread. */
#ifndef JL_CAPTURE_PTRACE_TRACED_THREADS_H
#define JL_CAPTURE_PTRACE_TRACED_THREADS_H

#include "base/hash.h"
#include "capture/ptrace/pace.h"
#include "capture/ptrace/reporter.h"
#include "capture/ptrace/syscall_repair.h"
#include "capture/ptrace/tracer_options.h"
#include "capture/thread_probe.h"

struct jl_traced_thread {
    struct jl_thread_probe probe;
    struct jl_syscall_repair repair;
    uint64_t name_hash;
    bool has_exited;
    bool is_32_bit;
    bool is_left_alone; /* its calls could not be repaired, so it is not stopped */
    bool is_perfs;      /* perf samples it, until a selective tracer takes it over */

    struct jl_thread_times times; /* when last read */
    uint64_t unchanged_since;     /* when they were first seen as they are */
    uint64_t sampled_time;        /* how much of its running is accounted for */
    uint64_t next_look;
    bool was_resumed, was_seen_asleep; /* since its times last changed */
    uint64_t interrupted_at;           /* 0 unless we are waiting for it to stop */
    bool owes_sample;                  /* to be taken when its watched call returns */
};

struct jl_tracer {
    struct jl_tracer_options options;
    struct jl_reporter reporter;
    struct jl_map threads; /* by tid */
    struct jl_map chosen; /* the pids that a selective tracer was told to seize, and not to leave */
    struct jl_pace pace;
    uint64_t next_tick, next_watch;
    bool was_sampling; /* at the last tick */
};

bool jl_tracer_is_selective(const struct jl_tracer *tracer);

void jl_tracer_add_thread(void *context, uint32_t pid, uint32_t tid); /* to the tracer in context */
void jl_tracer_remove_thread(struct jl_tracer *tracer, uint32_t tid);

/* Only a stopped thread can be detached, so a sleeping one stays until it has run. */
bool jl_traced_is_leaving(const struct jl_tracer *tracer, const struct jl_traced_thread *thread);

struct jl_trace_report jl_traced_report(const struct jl_traced_thread *thread,
                                        enum jl_trace_report_kind kind);

bool jl_traced_read_times(struct jl_traced_thread *thread, uint64_t now);

/* The thread's times must be exact, as they are while it is off its CPU. */
struct jl_trace_report jl_traced_change_sampler(struct jl_traced_thread *thread, bool is_perfs);

#endif
