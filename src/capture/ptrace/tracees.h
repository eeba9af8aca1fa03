/* The threads and processes that the ptrace sampler traces, and the events of their lives. */
#ifndef JL_CAPTURE_PTRACE_TRACEES_H
#define JL_CAPTURE_PTRACE_TRACEES_H

#include "capture/ptrace/mappings.h"
#include "capture/ptrace/syscall_repair.h"
#include "capture/thread_probe.h"
#include "capture/waits.h"

struct jl_traced_process {
    struct jl_mapping_watch mappings;
    size_t thread_count;
};

struct jl_tracee {
    struct jl_thread_probe probe;
    struct jl_traced_process *process;
    struct jl_syscall_repair repair;
    uint64_t name_hash;
    bool has_exited;

    struct jl_thread_times times; /* when last read */
    uint64_t unchanged_since;     /* when they were first seen as they are */
    uint64_t sampled_time;        /* how much of its running is accounted for */
    uint64_t next_look;
    bool was_resumed, was_seen_asleep; /* since its times last changed */
    uint64_t interrupted_at;           /* 0 unless we are waiting for it to stop */
    size_t stack_needed;
};

struct jl_tracees {
    struct jl_map threads, processes; /* by tid and by pid */
    struct jl_roster roster;
    struct jl_waits *waits;           /* or NULL */
    const struct jl_event_sink *sink; /* while events may be delivered */
};

static inline struct jl_tracee *jl_tracee_in_slot(const struct jl_tracees *tracees, size_t slot)
{
    return (struct jl_tracee *)(uintptr_t)tracees->threads.slots[slot].value;
}

/* These two deliver nothing. */
struct jl_tracee *jl_tracees_add(struct jl_tracees *tracees, uint32_t pid, uint32_t tid);
void jl_tracees_deinit(struct jl_tracees *tracees);

/* A thread that the kernel attached for us. NULL if it is gone. The creator may be NULL. */
struct jl_tracee *jl_tracees_adopt(struct jl_tracees *tracees, uint32_t tid,
                                   const struct jl_tracee *creator);
void jl_tracees_note_name(struct jl_tracees *tracees, struct jl_tracee *tracee, const char *name);
/* Whichever thread called exec now has the process's id. Returns its new entry. */
struct jl_tracee *jl_tracees_note_exec(struct jl_tracees *tracees, uint32_t pid,
                                       uint32_t former_tid);
void jl_tracees_note_exit(struct jl_tracees *tracees, struct jl_tracee *tracee);
void jl_tracees_remove(struct jl_tracees *tracees, struct jl_tracee *tracee);

void jl_tracees_deliver(struct jl_tracees *tracees, struct jl_event *event);
struct jl_mapping_look jl_tracees_mapping_look(struct jl_tracees *tracees,
                                               const struct jl_tracee *tracee);

#endif
