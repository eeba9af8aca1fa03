/*
 * What the recorder and the tracer say to each other. The tracer is a process of its own, so that
 * the target runs on when the recorder is stopped, and so that a system call which is being
 * repaired is seen through when the recorder is killed.
 */
#ifndef JL_CAPTURE_PTRACE_PROTOCOL_H
#define JL_CAPTURE_PTRACE_PROTOCOL_H

#include "arch/capture.h"
#include "capture/thread_probe.h"

struct jl_trace_order {
    enum {
        JL_ORDER_SAMPLE,  /* until the time in value */
        JL_ORDER_RELEASE, /* the thread of the report whose ticket is value */
        JL_ORDER_SEIZE,   /* the process in value; this and the next are for a selective tracer */
        JL_ORDER_LEAVE,
        JL_ORDER_FINISH /* the tracer exits once no thread depends on it */
    } kind;
    uint64_t value;
};

enum jl_trace_report_kind {
    JL_REPORT_SEIZED,
    JL_REPORT_SKIPPED, /* a descendant that may not be traced */
    JL_REPORT_REFUSED, /* this or the next ends the attaching */
    JL_REPORT_ATTACHED,
    JL_REPORT_CREATED,
    JL_REPORT_EXEC,
    JL_REPORT_NAME,
    JL_REPORT_SAMPLE,
    JL_REPORT_LOST,
    JL_REPORT_PAUSE, /* time for which the tracer kept a thread from running */
    JL_REPORT_EXITING,
    JL_REPORT_GONE,
    JL_REPORT_DETACHED,   /* after an exec, and with no report of its end to come */
    JL_REPORT_TAKEN_OVER, /* from here on a selective tracer samples the thread, and not perf */
    JL_REPORT_HANDED_BACK
};

struct jl_trace_report {
    enum jl_trace_report_kind kind;
    uint32_t pid, tid;
    uint64_t ticket; /* not 0: the thread is held until it is released, or the recorder stops */
    union {
        int cause;            /* an errno */
        uint32_t creator_tid; /* 0 if not known */
        uint32_t former_tid;  /* of the thread that called exec */
        char name[16];        /* the kernel allows a user thread no more */
        uint64_t lost, pause;
        struct {
            uint64_t count;
            struct jl_thread_times times; /* they change if the thread runs again */
            struct jl_kernel_registers registers;
            char state; /* from a stopper: as /proc gave it just before */
        } sample;
    };
};

#endif
