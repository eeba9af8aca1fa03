/* A thread dump: what each thread of a snapshot was doing, and who waits for whom. */
#ifndef JL_LIVE_DUMP_H
#define JL_LIVE_DUMP_H

#include "capture/snapshot.h"
#include "views/waits.h"

struct jl_dumped_thread {
    const struct jl_thread_status *status;
    const char *name;
    uint32_t stack; /* 0 if it has none */
    enum jl_ending ending;
    bool is_waiting; /* it neither runs nor has ended */
    struct jl_wait wait;
    const struct jl_dumped_thread *blocker; /* it holds the mutex that this one wants; or NULL */
    bool is_deadlocked;                     /* its blockers lead back to it */
};

struct jl_dumped_process {
    uint32_t pid;
    char *command; /* clean text */
    struct jl_dumped_thread *threads;
    size_t thread_count;
};

struct jl_dump {
    const struct jl_profile *profile;
    JL_ARRAY(struct jl_dumped_process) processes;
    JL_ARRAY(struct jl_dumped_thread) threads;
};

/* Borrows both. To show only the guest's frames, it changes the profile's samples. */
void jl_dump_init(struct jl_dump *dump, struct jl_profile *profile,
                  const struct jl_thread_statuses *statuses, bool is_guest_only);
void jl_dump_deinit(struct jl_dump *dump);

const char *jl_thread_state_name(const struct jl_dumped_thread *thread);

#endif
