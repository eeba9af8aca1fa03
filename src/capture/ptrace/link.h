/* The recorder's end of its channel to the tracer. */
#ifndef JL_CAPTURE_PTRACE_LINK_H
#define JL_CAPTURE_PTRACE_LINK_H

#include "capture/live_threads.h"
#include "capture/ptrace/protocol.h"
#include "capture/ptrace/stopper.h"
#include "capture/ptrace/tracer.h"
#include "capture/thread_memory.h"
#include "support/companion.h"
#include "support/message.h"

struct jl_tracer_link {
    struct jl_companion tracer; /* zero pid and channel -1 once it has gone or been left alone */
    uint64_t interval;
    struct jl_thread_memory memory;
};

bool jl_link_open(struct jl_tracer_link *link, struct jl_tracer_options options,
                  struct jl_error *error);

/* The same for a stopper. Its samples weigh the interval. */
bool jl_link_open_stopper(struct jl_tracer_link *link, const struct jl_stopper_options *options,
                          uint64_t interval, struct jl_error *error);

void jl_link_order(const struct jl_tracer_link *link, struct jl_trace_order order);
/* Returns false if none has come by that time. */
bool jl_link_receive(struct jl_tracer_link *link, struct jl_trace_report *report, uint64_t until);
/* Lets the thread go on, if the report holds it. */
void jl_link_release(const struct jl_tracer_link *link, const struct jl_trace_report *report);

/* Delivers the samples of a report, at the time that the table of threads has reached. */
void jl_link_deliver_samples(struct jl_tracer_link *link, const struct jl_trace_report *report,
                             struct jl_live_threads *threads, const struct jl_event_sink *sink);

/* Ends the tracing. The last reports go to handle, which must release them. */
void jl_link_close(struct jl_tracer_link *link,
                   void (*handle)(void *context, const struct jl_trace_report *report),
                   void *context);

/* For a report that a process was skipped or refused. */
void jl_explain_refusal(struct jl_error *error, const struct jl_trace_report *report);

#endif
