/*
 * On some CPUs Linux forgets a system call before it lets a tracer see a signal: the call has no
 * number by then, its result has replaced its first argument, and it is too late to ask for a
 * restart. This recovers the call into the registers' extra words, and restarts it by hand. On
 * other CPUs it leaves all that to the kernel.
 */
#ifndef JL_CAPTURE_PTRACE_CALL_RECALL_H
#define JL_CAPTURE_PTRACE_CALL_RECALL_H

#include "arch/capture.h"

/* Of one thread. Idle when zeroed. */
struct jl_call_recall {
    int memory;      /* or 0: a way to its code that stays open if it stops being dumpable */
    bool is_watched; /* every entry to a call has been seen since the next four were noted */
    uint64_t number, first_argument, pc, sp; /* of its last call; pc is 0 if there is none */
    /* That call is about to be made again. Until it is, only we can have a handler end it. */
    bool is_rewound;

    /* A return from a handler looks like the end of the call that its signal broke into. */
    unsigned handlers, calls_left_in_handler;
    uint64_t return_pc, return_sp; /* of the outermost */
    bool has_met_handler;          /* until then, it may be in one that began unseen */
};

bool jl_recall_is_possible(void);

/* For a thread that is traced for long. */
void jl_recall_init(struct jl_call_recall *recall, uint32_t tid);
void jl_recall_deinit(struct jl_call_recall *recall);

/* These two complete the registers. At an entry, the result becomes -ENOSYS. */
void jl_recall_at_stop(struct jl_call_recall *recall, uint32_t tid,
                       struct jl_kernel_registers *registers, bool was_asleep);
void jl_recall_at_boundary(struct jl_call_recall *recall, uint32_t tid,
                           struct jl_kernel_registers *registers);

/* Has a call that failed with EINTR made again, unless a handler runs. */
void jl_recall_restart(struct jl_call_recall *recall, uint32_t tid,
                       struct jl_kernel_registers *registers, bool is_our_doing);

/* At the end of a stop, with the thread's own registers and the signal that it will get. */
void jl_recall_note(struct jl_call_recall *recall, uint32_t tid,
                    const struct jl_kernel_registers *registers, int signal);

static inline bool jl_recall_watches_handler(const struct jl_call_recall *recall)
{
    return recall->calls_left_in_handler != 0;
}

#endif
