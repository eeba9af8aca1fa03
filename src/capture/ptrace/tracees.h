/* The traced threads and processes as the recorder knows them, and the events of their lives. */
#ifndef JL_CAPTURE_PTRACE_TRACEES_H
#define JL_CAPTURE_PTRACE_TRACEES_H

#include "capture/ptrace/mappings.h"
#include "capture/thread_probe.h"
#include "capture/waits.h"

struct jl_traced_process {
    struct jl_mapping_watch mappings;
    size_t thread_count;
};

struct jl_tracee {
    struct jl_thread_probe probe;
    struct jl_traced_process *process;
    bool has_exited;
    size_t stack_needed;
};

struct jl_tracees {
    struct jl_map threads, processes; /* by tid and by pid */
    struct jl_roster roster;
    struct jl_waits *waits;           /* or NULL */
    const struct jl_event_sink *sink; /* while events may be delivered */
};

/* These two deliver nothing. */
struct jl_tracee *jl_tracees_add(struct jl_tracees *tracees, uint32_t pid, uint32_t tid);
void jl_tracees_deinit(struct jl_tracees *tracees);

/* A thread that the kernel attached for the tracer. */
void jl_tracees_adopt(struct jl_tracees *tracees, uint32_t pid, uint32_t tid, uint32_t creator_tid);
void jl_tracees_note_name(struct jl_tracees *tracees, const struct jl_tracee *tracee,
                          const char *name);
/* Whichever thread called exec now has the process's id. */
void jl_tracees_note_exec(struct jl_tracees *tracees, uint32_t pid, uint32_t former_tid);
void jl_tracees_note_exit(struct jl_tracees *tracees, struct jl_tracee *tracee);
void jl_tracees_remove(struct jl_tracees *tracees, struct jl_tracee *tracee);

void jl_tracees_deliver(struct jl_tracees *tracees, struct jl_event *event);
struct jl_mapping_look jl_tracees_mapping_look(struct jl_tracees *tracees,
                                               const struct jl_tracee *tracee);

#endif
