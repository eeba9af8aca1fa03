/* What the tracer process is started with. */
#ifndef JL_CAPTURE_PTRACE_TRACER_OPTIONS_H
#define JL_CAPTURE_PTRACE_TRACER_OPTIONS_H

#include "capture/request.h"

struct jl_tracer_options {
    const struct jl_target *target; /* NULL: it is selective, and seizes processes on order */
    uint32_t recorder;
    uint64_t interval;
    bool is_paced; /* stops may be further apart than the interval, as pace.h says */
    bool reports_pauses;
};

#endif
