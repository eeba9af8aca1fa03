/*
 * A tracer process for one look. It stops some threads together, reports each, and lets them go at
 * the order to finish, when the recorder dies, or after a second. No other thread is traced.
 */
#ifndef JL_CAPTURE_PTRACE_STOPPER_H
#define JL_CAPTURE_PTRACE_STOPPER_H

#include "capture/procfs.h"

struct jl_stopper_options {
    struct jl_ids pids, tids; /* a pair for each thread */
    bool stops_sleepers;      /* else one that has fallen asleep meanwhile is skipped */
};

/*
 * For jl_companion_start, with the options as its context. Each thread gets one report:
 * JL_REPORT_SAMPLE, JL_REPORT_REFUSED or JL_REPORT_SKIPPED.
 */
void jl_stopper_run(int channel, const void *context);

#endif
