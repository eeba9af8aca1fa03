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

enum {
    JL_MAX_SAMPLED_EVENTS = 8
};

enum jl_trigger {
    JL_TRIGGER_TIMER,
    JL_TRIGGER_COUNTER, /* of software or hardware */
    JL_TRIGGER_TRACEPOINT,
    JL_TRIGGER_PROBE, /* a uprobe or a kprobe, which to perf is a tracepoint too */
    JL_TRIGGER_COUNT
};

/* Something that triggers samples. */
struct jl_sampled_event {
    const char *name;
    enum jl_trigger trigger;
    uint32_t type; /* these two as in perf_event_attr */
    uint64_t config;
    uint64_t period;         /* events for each sample; 0: as many as give the frequency */
    bool takes_all_if_cheap; /* with no period, BPF samples every one */
    bool skips_user, skips_kernel;
    bool needs_kernel;  /* it happens nowhere else */
    unsigned precision; /* as precise_ip */
};

struct jl_live_options {
    const char *sampler; /* "auto", "bpf", "perf" or "ptrace" */
    unsigned frequency;
    bool may_stop_less; /* than that often: the user asked for neither the rate nor the tracing */
    const struct jl_sampled_event *events; /* at least one; a timer comes first */
    size_t event_count;
    bool with_waits;
    /* Whether a binary is of a runtime whose frames the perf sampler cannot supply. May be NULL. */
    bool (*needs_heap)(const char *path);
    bool is_trial; /* only to see whether it works, so say nothing */
};

#endif
