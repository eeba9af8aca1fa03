#include "capture/ptrace/seize.h"

#include <errno.h>
#include <unistd.h>

#include "base/hash.h"
#include "capture/process_tree.h"
#include "support/must.h"

enum {
    OPTIONS_ALONE = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE
};

struct seizure {
    struct jl_reporter *reporter;
    void (*add)(void *context, uint32_t pid, uint32_t tid);
    void *context;
    bool is_alone;
    struct jl_map seized, skipped; /* threads, and processes */
};

static int seize(uint32_t tid, long options)
{
    return ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, options) == 0 ? 0 : errno;
}

static bool is_ours_or_gone(uint32_t pid, uint32_t tid)
{
    /* The kernel gives us what is created by a thread that we have already. */
    return jl_read_thread_status(tid).tracer == (uint32_t)getpid() || jl_thread_has_ended(pid, tid);
}

/* Returns an errno, or 0. */
static int seize_threads(struct seizure *seizure, uint32_t pid)
{
    struct jl_ids tids = {0};
    jl_list_threads(pid, &tids);
    int cause = 0;
    for (size_t i = 0; i < tids.count && !cause; i++) {
        uint32_t tid = tids.items[i];
        if (jl_map_get(&seizure->seized, tid))
            continue;
        int refusal = seize(tid, seizure->is_alone ? OPTIONS_ALONE : JL_TRACE_OPTIONS);
        if (refusal) {
            cause = is_ours_or_gone(pid, tid) ? 0 : refusal;
            continue;
        }
        JL_MUST(jl_map_put(&seizure->seized, tid, true));
        seizure->add(seizure->context, pid, tid);
        if (!seizure->is_alone)
            jl_reporter_tell(seizure->reporter,
                             (struct jl_trace_report){JL_REPORT_SEIZED, pid, tid});
    }
    JL_ARRAY_FREE(&tids);
    return cause;
}

/* The target may be an ancestor of ours, such as the user's shell. */
static bool is_part_of_recorder(const struct seizure *seizure, uint32_t pid)
{
    uint32_t recorder = seizure->reporter->recorder;
    struct jl_proc_stat stat;
    return pid == recorder || (jl_read_process_stat(pid, &stat) && stat.parent == recorder);
}

static struct jl_trace_report seize_once(struct seizure *seizure, const struct jl_target *target)
{
    struct jl_trace_report outcome = {JL_REPORT_ATTACHED};
    struct jl_ids pids = {0};
    jl_list_process_trees(target->pids, target->pid_count, &pids);
    for (size_t i = 0; i < pids.count && outcome.kind == JL_REPORT_ATTACHED; i++) {
        uint32_t pid = pids.items[i];
        bool is_named = i < target->pid_count;
        if (!is_named && (jl_map_get(&seizure->skipped, pid) || is_part_of_recorder(seizure, pid)))
            continue;
        int cause = pid == seizure->reporter->recorder ? EINVAL : seize_threads(seizure, pid);
        if (cause && is_named) {
            outcome = (struct jl_trace_report){JL_REPORT_REFUSED, pid, .cause = cause};
        } else if (cause) {
            JL_MUST(jl_map_put(&seizure->skipped, pid, true));
            jl_reporter_tell(seizure->reporter,
                             (struct jl_trace_report){JL_REPORT_SKIPPED, pid, .cause = cause});
        }
    }
    JL_ARRAY_FREE(&pids);
    return outcome;
}

/* What a seized thread creates is seized too, so the passes come to an end. */
static struct jl_trace_report seize_trees(struct seizure *seizure, const struct jl_target *target)
{
    struct jl_trace_report outcome;
    size_t known;
    do {
        known = seizure->seized.count;
        outcome = seize_once(seizure, target);
    } while (outcome.kind == JL_REPORT_ATTACHED && seizure->seized.count != known);
    if (outcome.kind == JL_REPORT_ATTACHED && !known)
        outcome =
            (struct jl_trace_report){JL_REPORT_REFUSED, (uint32_t)target->pids[0], .cause = ESRCH};
    jl_map_deinit(&seizure->seized);
    jl_map_deinit(&seizure->skipped);
    return outcome;
}

/* Until its exec the command is a copy of the recorder, of which the sink need hear nothing. */
static struct jl_trace_report seize_command(uint32_t pid)
{
    int cause = seize(pid, PTRACE_O_TRACEEXEC);
    return (struct jl_trace_report){cause ? JL_REPORT_REFUSED : JL_REPORT_ATTACHED, pid,
                                    .cause = cause};
}

bool jl_seize(const struct jl_target *target, struct jl_reporter *reporter,
              void (*add)(void *context, uint32_t pid, uint32_t tid), void *context)
{
    struct seizure seizure = {reporter, add, context};
    struct jl_trace_report outcome = target->kind == JL_TARGET_COMMAND
                                         ? seize_command((uint32_t)target->pid)
                                         : seize_trees(&seizure, target);
    jl_reporter_tell(reporter, outcome);
    return outcome.kind == JL_REPORT_ATTACHED;
}

void jl_seize_alone(uint32_t pid, struct jl_reporter *reporter,
                    void (*add)(void *context, uint32_t pid, uint32_t tid), void *context)
{
    struct seizure seizure = {reporter, add, context, .is_alone = true};
    size_t known;
    int cause;
    do {
        known = seizure.seized.count;
        cause = seize_threads(&seizure, pid);
    } while (!cause && seizure.seized.count != known);
    jl_map_deinit(&seizure.seized);
    if (cause)
        jl_reporter_tell(reporter,
                         (struct jl_trace_report){JL_REPORT_REFUSED, pid, .cause = cause});
}
