/*
 * Tells targets from other tasks, of which only the pid is looked at, and can report the targets'
 * forks, names, mappings and exits. It is part of copier.bpf.c, so that the two share their maps
 * and libbpf reads the kernel's types once.
 */
#ifndef JL_CAPTURE_BPF_TRACKER_BPF_H
#define JL_CAPTURE_BPF_TRACKER_BPF_H

#include "capture/bpf/kernel.bpf.h"
#include "capture/bpf/protocol.h"

enum {
    MAX_PID_LEVELS = 32,
    USUAL_PATH_BYTES = 256,
    MAX_PATH_BYTES = 4096,
    NAME_BYTES = 16,
};

MAP(state, BPF_MAP_TYPE_ARRAY, __u32, struct jl_bpf_state, 1, BPF_F_MMAPABLE);
MAP(targets, BPF_MAP_TYPE_ARRAY, __u32, __u64, JL_BPF_MAX_PIDS / 64, BPF_F_MMAPABLE);
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096); /* the recorder enlarges it if it is used */
} changes SEC(".maps");

static __always_inline struct jl_bpf_state *shared_state(void)
{
    __u32 zero = 0;
    return bpf_map_lookup_elem(&state, &zero);
}

/* A task's number in the recorder's pid namespace, or 0. */
VERIFIED_ONCE __u32 tid_of(__u64 task)
{
    const struct jl_bpf_state *shared = shared_state();
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
    if (!shared || !pid)
        return 0;
    __u32 deepest = BPF_CORE_READ(pid, level);
    const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);
    for (__u32 level = 0; level <= deepest && level < MAX_PID_LEVELS; level++) {
        const struct upid *number =
            (const void *)(numbers + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == shared->pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline __u32 pid_of(__u64 task)
{
    return tid_of((__u64)BPF_CORE_READ((struct task_struct *)task, group_leader));
}

static __always_inline __u64 *target_bits_around(__u32 pid)
{
    __u32 position = pid / 64;
    return bpf_map_lookup_elem(&targets, &position);
}

/* The pid of a task that is to be recorded, or 0. */
VERIFIED_ONCE __u32 target_pid_of(__u64 task)
{
    const struct jl_bpf_state *shared = shared_state();
    __u32 pid = pid_of(task);
    const __u64 *bits = target_bits_around(pid);
    if (!shared || !bits || pid == shared->held_pid)
        return 0;
    return !shared->is_filtering || *bits >> pid % 64 & 1 ? pid : 0;
}

/* Returns NULL for a task that is no target, and when the ring is full. */
static __always_inline struct jl_bpf_change *begin_change(enum jl_bpf_change_kind kind, __u64 task,
                                                          __u64 text_size)
{
    struct jl_bpf_state *shared = shared_state();
    __u32 pid = shared && shared->token ? target_pid_of(task) : 0;
    if (!pid)
        return NULL;
    __sync_fetch_and_add(&shared->changes_begun, 1);
    struct jl_bpf_change *change = bpf_ringbuf_reserve(&changes, sizeof *change + text_size, 0);
    if (!change) {
        __sync_fetch_and_add(&shared->changes_lost, 1);
        return NULL;
    }
    *change = (struct jl_bpf_change){bpf_ktime_get_ns(), kind, pid, tid_of(task)};
    return change;
}

static __always_inline void set_target(__u32 pid, bool is_target)
{
    __u64 *bits = target_bits_around(pid), bit = 1ULL << pid % 64;
    if (!bits || !pid)
        return;
    if (is_target)
        __sync_fetch_and_or(bits, bit);
    else if (*bits & bit)
        __sync_fetch_and_and(bits, ~bit);
}

/* Every new process has its bit set or cleared, so a pid that is used again inherits nothing. */
SEC("raw_tp/task_newtask")
int track_fork(struct bpf_raw_tracepoint_args *context)
{
    __u64 child = context->args[0], parent = bpf_get_current_task();
    __u32 pid = pid_of(child), parent_pid = target_pid_of(parent);
    if (pid == tid_of(child))
        set_target(pid, parent_pid);
    struct jl_bpf_change *change = begin_change(JL_BPF_FORK, child, 0);
    if (!change)
        return 0;
    change->parent_pid = parent_pid;
    change->parent_tid = tid_of(parent);
    bpf_ringbuf_submit(change, 0);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int track_exit(struct bpf_raw_tracepoint_args *context)
{
    struct jl_bpf_change *change = begin_change(JL_BPF_EXIT, context->args[0], 0);
    if (change)
        bpf_ringbuf_submit(change, 0);
    return 0;
}

static __always_inline bool has_perf_events(struct task_struct *task)
{
    if (bpf_core_field_exists(task->perf_event_ctxp))
        return BPF_CORE_READ(task, perf_event_ctxp);
    return BPF_CORE_READ((struct task_struct___two_contexts *)task, perf_event_ctxp[1]);
}

/*
 * A set-uid program loses the perf events that report its mappings, so it could get no names or
 * stale ones. It stops being a target, and its time shows as not sampled.
 */
static __always_inline bool drop_if_untracked(const struct jl_bpf_state *shared,
                                              struct task_struct *task, __u32 pid)
{
    if (!shared->is_filtering || shared->token || has_perf_events(task) ||
        BPF_CORE_READ(task, flags) & PF_EXITING)
        return false;
    set_target(pid, false);
    return true;
}

/* An exec renames its thread after it has dropped the old mappings and before it makes new ones. */
SEC("raw_tp/task_rename")
int track_name(struct bpf_raw_tracepoint_args *context)
{
    struct jl_bpf_state *shared = shared_state();
    __u64 task = context->args[0];
    bool is_exec = task == bpf_get_current_task() &&
                   BPF_CORE_READ_BITFIELD_PROBED((struct task_struct *)task, in_execve);
    if (is_exec && shared && shared->held_pid && shared->held_pid == pid_of(task))
        shared->held_pid = 0;
    struct jl_bpf_change *change =
        begin_change(is_exec ? JL_BPF_EXEC : JL_BPF_RENAME, task, NAME_BYTES);
    if (!change)
        return 0;
    bpf_probe_read_kernel_str(change + 1, NAME_BYTES, (const void *)context->args[1]);
    bpf_ringbuf_submit(change, 0);
    return 0;
}

static __always_inline void send_mapping(const struct perf_mmap_event *mapping, __u32 path_size)
{
    struct jl_bpf_change *change = begin_change(JL_BPF_MAPPING, bpf_get_current_task(), path_size);
    if (!change)
        return;
    change->start = BPF_CORE_READ(mapping, event_id.start);
    change->size = BPF_CORE_READ(mapping, event_id.len);
    change->offset = BPF_CORE_READ(mapping, event_id.pgoff);
    change->inode = BPF_CORE_READ(mapping, ino);
    bpf_probe_read_kernel_str(change + 1, path_size, BPF_CORE_READ(mapping, file_name));
    bpf_ringbuf_submit(change, 0);
}

/*
 * No tracepoint tells of mappings, and a program cannot ask for a file's path here. But the kernel
 * calls this function, with the path spelt out, for each perf event that asks for mappings. Our
 * sampling events ask, and have no ring, so the kernel itself writes no task's record.
 */
SEC("fentry/perf_event_mmap_output")
int track_mapping(__u64 *arguments)
{
    const struct jl_bpf_state *shared = shared_state();
    const struct perf_event *event = (const void *)arguments[0];
    const struct perf_mmap_event *mapping = (const void *)arguments[1];
    if (!shared || BPF_CORE_READ(event, attr.config1) != shared->token ||
        !(BPF_CORE_READ(mapping, prot) & PROT_EXEC))
        return 0;
    if (BPF_CORE_READ(mapping, file_size) <= USUAL_PATH_BYTES)
        send_mapping(mapping, USUAL_PATH_BYTES);
    else
        send_mapping(mapping, MAX_PATH_BYTES);
    return 0;
}

#endif
