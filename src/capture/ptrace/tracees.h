/* Turns what the tracer reports of the lives of threads into events. */
#ifndef JL_CAPTURE_PTRACE_TRACEES_H
#define JL_CAPTURE_PTRACE_TRACEES_H

#include "capture/ptrace/mappings.h"
#include "capture/waits.h"

struct jl_tracees {
    struct jl_live_threads *threads;
    struct jl_waits *waits;           /* or NULL */
    const struct jl_event_sink *sink; /* while events may be delivered */
};

/* NULL unless the thread is traced and has not exited. */
struct jl_live_thread *jl_tracee(const struct jl_tracees *tracees, uint32_t tid);
bool jl_tracees_include_process(const struct jl_tracees *tracees, uint32_t pid);

/* Delivers nothing. */
struct jl_live_thread *jl_tracees_add(struct jl_tracees *tracees, uint32_t pid, uint32_t tid);

/* A thread that the kernel attached for the tracer. */
void jl_tracees_adopt(struct jl_tracees *tracees, uint32_t pid, uint32_t tid, uint32_t creator_tid);
void jl_tracees_note_name(struct jl_tracees *tracees, const struct jl_live_thread *tracee,
                          const char *name);
/* Whichever thread called exec now has the process's id. */
void jl_tracees_note_exec(struct jl_tracees *tracees, uint32_t pid, uint32_t former_tid);
void jl_tracees_note_exit(struct jl_tracees *tracees, const struct jl_live_thread *tracee);

void jl_tracees_deliver(struct jl_tracees *tracees, struct jl_event *event);

#endif
