/* What the tracer does when a thread has stopped or died, up to letting it go. */
#ifndef JL_CAPTURE_PTRACE_STOPS_H
#define JL_CAPTURE_PTRACE_STOPS_H

#include "capture/ptrace/traced_threads.h"

/* Returns whether there may be more. */
bool jl_serve_stops(struct jl_tracer *tracer);

#endif
