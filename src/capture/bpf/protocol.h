/* What the BPF program and the recorder tell each other. */
#ifndef JL_CAPTURE_BPF_PROTOCOL_H
#define JL_CAPTURE_BPF_PROTOCOL_H

#include "capture/plan.h"

enum {
    JL_BPF_REGISTER_WORDS = 34, /* the start of struct pt_regs */
    JL_BPF_KERNEL_FRAMES = 127,
    JL_BPF_PIECES = 64,
    JL_BPF_COPY_BYTES = 512 << 10,
    JL_BPF_USUAL_REACH = 32 << 10,
    JL_BPF_WINDOWS = 8,
    JL_BPF_EVENTS = 8, /* a program's cookie is its period times this, plus its event's position */
    JL_BPF_STACK_RING = 2 << 20,
    JL_BPF_MAX_LENT_STACK = 128 << 10,
};

enum {
    JL_BPF_MAX_PIDS = 1 << 22 /* the kernel's PID_MAX_LIMIT */
};

struct jl_bpf_state {
    __u64 lost; /* samples */
    __u64 changes_begun, changes_lost;
    __u64 token;         /* marks our perf events; 0: changes are not reported */
    __u32 is_filtering;  /* else every task that the events sample is a target */
    __u32 pid_namespace; /* the recorder's, by inode */
    __u32 held_pid;      /* a command that is no target until its exec */
    __u32 wake_bytes;
    __u64 has_cgroup; /* at a tracepoint, only the tasks in the map `cgroup` are targets */
};

enum jl_bpf_change_kind {
    JL_BPF_FORK,
    JL_BPF_EXIT,
    JL_BPF_RENAME,
    JL_BPF_EXEC,
    JL_BPF_MAPPING
};

/* What happened to a target's thread. A name or a path comes after it. */
struct jl_bpf_change {
    __u64 time;
    __u32 kind, pid, tid;
    __u32 parent_pid, parent_tid;
    __u64 start, size, offset, inode;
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

/* Its bytes follow, filled up to a whole number of words. */
struct jl_bpf_note {
    __u64 address, size;
};

/*
 * One CPU's ring of stacks. A stack is copied straight here from the thread, and walked where it
 * lies. One that runs over the ring's end goes on after it. Positions only grow.
 */
struct jl_bpf_stacks {
    __u64 released; /* written by the recorder */
    __u64 padding[7];
    unsigned char bytes[JL_BPF_STACK_RING + JL_BPF_MAX_LENT_STACK];
};

/* After it come the kernel's frames, then the bytes of the pieces with the notes among them. */
struct jl_bpf_sample {
    __u64 time, weight;
    __u32 pid, tid;
    __u16 cpu;
    __u8 event, is_exiting;
    __u16 kernel_frame_count, piece_count;
    __u16 note_count, pieces_before_notes;
    __u32 lent_size;  /* not 0: the first piece's bytes are not here, but end at stacks_end */
    __u64 stacks_end; /* how far its CPU's ring of stacks has been written */
    __u64 thread_pointer;
    __u64 registers[JL_BPF_REGISTER_WORDS]; /* all 0 for a thread with no user side */
    struct jl_bpf_piece {
        __u64 address, size;
    } pieces[JL_BPF_PIECES];
};

struct jl_bpf_thread {
    __u64 registers[JL_BPF_REGISTER_WORDS];
    __u64 kernel_frames[JL_BPF_KERNEL_FRAMES];
    __u64 kernel_frame_count, thread_pointer, is_on_cpu;
};

#endif
