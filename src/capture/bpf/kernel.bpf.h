/* The kernel's structs, with only the fields that we read. libbpf finds their offsets (CO-RE). */
#ifndef JL_CAPTURE_BPF_KERNEL_BPF_H
#define JL_CAPTURE_BPF_KERNEL_BPF_H

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The build names the thread.bpf.h of the CPU that it is for. */
#include JL_CPU_BPF_HEADER

#define RELOCATED __attribute__((preserve_access_index))

struct ns_common {
    unsigned inum;
} RELOCATED;

struct pid_namespace {
    struct ns_common ns;
} RELOCATED;

struct upid {
    int nr;
    struct pid_namespace *ns;
} RELOCATED;

struct pid {
    unsigned level;
    struct upid numbers[1];
} RELOCATED;

struct mm_struct {
    unsigned long start_stack;
} RELOCATED;

struct task_struct {
    unsigned flags;
    int on_cpu;
    unsigned in_execve : 1;
    struct mm_struct *mm;
    struct task_struct *group_leader, *real_parent;
    __u64 parent_exec_id, self_exec_id;
    struct pid *thread_pid;
    struct thread_struct thread;
    struct perf_event_context *perf_event_ctxp;
} RELOCATED;

/* Before Linux 6.2, software events have the second of two contexts. */
struct task_struct___two_contexts { /* NOLINT(bugprone-reserved-identifier): libbpf's spelling */
    struct perf_event_context *perf_event_ctxp[2];
} RELOCATED;

enum {
    PF_EXITING = 0x00000004,
    PF_KTHREAD = 0x00200000,
    PROT_EXEC = 4,
};

struct perf_event_attr {
    __u64 config1;
} RELOCATED;

struct perf_event {
    struct perf_event_attr attr;
} RELOCATED;

struct perf_mmap_event {
    const char *file_name;
    int file_size;
    __u64 ino;
    __u32 prot;
    struct {
        __u64 start, len, pgoff;
    } RELOCATED event_id;
} RELOCATED;

/* What the kernel hands to an iterator over tasks. Its layout is fixed. */
struct bpf_iter__task {
    struct {
        struct seq_file *seq;
    } * meta;
    struct task_struct *task;
};

#define MAP(name, map_type, key_type, value_type, entries, flags) \
    struct {                                                      \
        __uint(type, map_type);                                   \
        __uint(max_entries, entries);                             \
        __uint(map_flags, flags);                                 \
        __uint(key_size, sizeof(key_type));                       \
        __uint(value_size, sizeof(value_type));                   \
    } name SEC(".maps")

/* A function that is not static is verified once, not at every call. It takes only numbers. */
#define VERIFIED_ONCE __noinline

#endif
