/* What the user asked to record live, and how. */
#ifndef JL_CAPTURE_REQUEST_H
#define JL_CAPTURE_REQUEST_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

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
    /* Running processes, taken with their descendants. A thread's id is made its pid. */
    pid_t *pids;
    size_t pid_count;
    const char *cgroup; /* its directory */

    /* Filled in for a command, by the source, when it has ended or could not be run. */
    bool has_ended;
    int exit_status;                /* as a shell gives it: 126, 127, or 128 + signal included */
    uint64_t cpu_time, system_time; /* with the children that it waited for; the second is a part */
};

struct jl_live_options {
    const char *sampler; /* "auto", "bpf", "perf" or "ptrace" */
    unsigned frequency;
    bool with_waits;
    /* Whether a binary is of a runtime whose frames the perf sampler cannot supply. May be NULL. */
    bool (*needs_heap)(const char *path);
    bool is_trial; /* only to see whether it works, so say nothing */
};

#endif
