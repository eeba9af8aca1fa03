/* Starts a live recording with the sampler that fits. */
#ifndef JL_CAPTURE_LIVE_H
#define JL_CAPTURE_LIVE_H

#include <sys/types.h>

#include "capture/source.h"

enum jl_target_kind {
    JL_TARGET_COMMAND,
    JL_TARGET_PROCESS,
    JL_TARGET_CGROUP,
    JL_TARGET_MACHINE
};

struct jl_target {
    enum jl_target_kind kind;
    char *const *arguments; /* a command: these end in NULL */
    char *const *environment;
    pid_t pid; /* a command's, once it is started */
    pid_t
        *pids; /* running processes, taken with their descendants; a thread's id is made its pid */
    size_t pid_count;
    const char *cgroup; /* its directory */

    /* Filled in for a command, by the source, when it has ended or could not be run. */
    bool has_ended;
    int exit_status; /* as a shell gives it: 126, 127, or 128 + signal included */
    uint64_t cpu_time, system_time; /* with the children that it waited for; the second is a part */
};

struct jl_live_options {
    const char *sampler; /* "auto", "bpf", "perf" or "ptrace" */
    unsigned frequency;
    bool with_waits;
    bool is_trial; /* only to see whether it works, so say nothing */
};

/* Starts a command, or attaches. Borrows target until the source is destroyed. NULL on failure. */
struct jl_source *jl_live_start(struct jl_target *target, const struct jl_live_options *options,
                                struct jl_error *error);

/* Sets a sampler up on a child that runs nothing, to learn whether and how it works here. */
bool jl_live_try(const char *sampler, struct jl_source_facts *facts, struct jl_error *error);

#endif
