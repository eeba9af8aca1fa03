/* What the BPF program and the recorder tell each other. */
#ifndef JL_CAPTURE_BPF_PROTOCOL_H
#define JL_CAPTURE_BPF_PROTOCOL_H

#include "capture/recipe.h"

enum {
    JL_BPF_REGISTER_WORDS = 34, /* the start of struct pt_regs */
    JL_BPF_KERNEL_FRAMES = 127,
    JL_BPF_PIECES = 64,
    JL_BPF_COPY_BYTES = 512 << 10,
    JL_BPF_USUAL_REACH = 32 << 10,
    JL_BPF_WINDOWS = 8,
};

enum {
    JL_BPF_SYMBOL_TEXT = 640 /* holds the longest name that the kernel allows */
};

/* Offsets in the kernel's structs. A number is a struct upid. */
struct jl_bpf_kernel_layout {
    __u32 task_flags, task_mm, task_leader, task_pid, task_thread_pointer;
    __u32 mm_start_stack;
    __u32 pid_level, pid_numbers, number_size, number_value, number_namespace, namespace_inode;
    __u32 event_id, event_parent, context_event;
};

struct jl_bpf_state {
    __u64 lost;
    __u32 pid_namespace; /* the recorder's, by inode */
    __u32 wake_bytes;
};

/* What walks of one thread's samples have lacked. */
struct jl_bpf_hints {
    __u64 reach; /* how far to copy above a stack pointer whose stack has no known end */
    struct jl_bpf_window {
        __u64 address;
        __u32 size;    /* 0: unused */
        __u32 is_slot; /* the address holds a saved stack pointer, and the window is there */
    } windows[JL_BPF_WINDOWS];
};

/* After it come the kernel's frames, and then the bytes of the pieces. */
struct jl_bpf_sample {
    __u64 time, weight, origin;
    __u32 pid, tid, cpu;
    __u16 kernel_frame_count, piece_count;
    __u64 registers[JL_BPF_REGISTER_WORDS]; /* all 0 for a thread with no user side */
    struct jl_bpf_piece {
        __u64 address, size;
    } pieces[JL_BPF_PIECES];
};

struct jl_bpf_sleeper {
    __u64 registers[JL_BPF_REGISTER_WORDS];
    __u64 kernel_frames[JL_BPF_KERNEL_FRAMES];
    __u64 kernel_frame_count;
};

#endif
