/*
 * The tracer process. A thread that has run for one more interval is stopped, held while the
 * recorder walks its stack, and let go. A sleeping thread is never stopped. Tracing ends with the
 * process, which lets go of sleeping threads as they are, where PTRACE_DETACH would wake them.
 */
#ifndef JL_CAPTURE_PTRACE_TRACER_H
#define JL_CAPTURE_PTRACE_TRACER_H

#include "capture/ptrace/tracer_options.h"

/* For jl_companion_start, with the options as its context. protocol.h has what it says. */
void jl_tracer_run(int channel, const void *context);

#endif
