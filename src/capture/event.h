/* What every source delivers. An event, and all that it points to, lasts only for the call. */
#ifndef JL_CAPTURE_EVENT_H
#define JL_CAPTURE_EVENT_H

#include "arch/cpu.h"

enum jl_event_kind {
    JL_EVENT_SAMPLE,
    JL_EVENT_MAPPING, /* replaces whatever it overlaps; the kernel's have JL_KERNEL_PID */
    JL_EVENT_NAME,    /* a thread was named, or called exec */
    JL_EVENT_FORK,    /* a new thread, or a new process if pid is not parent_pid */
    JL_EVENT_EXIT,    /* a thread ended */
    JL_EVENT_LOST,
    JL_EVENT_KERNEL_SYMBOL, /* code in the kernel that came later, such as a BPF program */
    JL_EVENT_WAIT,          /* more time went by in a wait that was already sampled */
    JL_EVENT_UNSAMPLED,     /* CPU time that no sample covers; tid 0 if its thread is not known */
    JL_EVENT_UNSEEN_WAIT,   /* waiting that may be of any stack, since no look came in time */
};

#define JL_KERNEL_PID UINT32_MAX

struct jl_build_id {
    uint8_t size; /* 0: not known */
    unsigned char bytes[20];
};

/* Addresses that the kernel or the CPU already walked, innermost first, with no context marks. */
struct jl_chain {
    const uint64_t *addresses;
    size_t count;
    bool holds_calls; /* after the first they point at calls, as in LBR, not at return addresses */
};

/* A precise hardware event notes its pc at once, and the registers and the stack only later. */
enum jl_pc_timing {
    JL_PC_WITH_REGISTERS,
    JL_PC_EARLIER,  /* of the next instruction to run, at some moment before the registers */
    JL_PC_EXECUTED, /* of an instruction that had already run by then */
};

/*
 * With registers (known is not 0, or is_i386), user frames are unwound from them and memory;
 * otherwise user_chain is all there is. A sample with no call chain has its ip as a chain of one.
 */
struct jl_sample_event {
    struct jl_registers registers;
    struct jl_memory memory;
    struct jl_chain kernel_chain, user_chain;
    uint64_t thread_pointer; /* 0: not known */
    uint64_t weight;         /* in the event's unit */
    uint32_t repeats;        /* how many more samples it stands for; the weight is that of all */
    uint32_t event;          /* position in the source's events */
    bool is_waiting;   /* counts for nothing itself: it is the stack for the thread's next waits */
    bool is_exiting;   /* the thread has left its program for good, and has no user stack */
    uint8_t pc_timing; /* enum jl_pc_timing */
};

struct jl_mapping_event {
    uint64_t start, size, offset;
    const char *path; /* as the kernel spells it, in the process's own root; "//anon" for none */
    uint64_t inode;   /* 0: not known */
    struct jl_build_id build_id;
    bool is_executable;
};

struct jl_kernel_symbol {
    uint64_t start;
    uint32_t size;
    const char *name;
    bool is_removed;
};

struct jl_event {
    enum jl_event_kind kind;
    uint32_t pid, tid;
    uint64_t time;
    bool is_existing; /* it describes what was there before the recording began */
    union {
        struct jl_sample_event sample;
        struct jl_mapping_event mapping;
        struct {
            const char *text;
            bool is_exec;
        } name;
        struct {
            uint32_t parent_pid, parent_tid;
        } fork;
        struct {
            uint64_t count;
        } lost;
        struct jl_kernel_symbol kernel_symbol;
        struct {
            uint64_t duration; /* it ends at the event's time */
        } wait;
        struct {
            uint32_t count; /* of the source's intervals */
            const char *reason;
        } unsampled;
    };
};

struct jl_event_sink {
    void *context;
    /* Called before events up to that time are delivered, so that JIT files can be read first. */
    void (*prepare)(void *context, uint64_t time);
    void (*deliver)(void *context, const struct jl_event *event);
    /*
     * Shows the samples that will be delivered next, with no other event between, so that they can
     * be worked on together. Each keeps its address until then. May be NULL.
     */
    void (*preview)(void *context, const struct jl_event *const *samples, size_t count);
};

/* Fewer are not worth a preview. More would leave the CPU's cache before their delivery. */
enum {
    JL_MIN_PREVIEW = 64,
    JL_MAX_PREVIEW = 1024
};

#endif
