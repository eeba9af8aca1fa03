/* The tracer's end of its channel. It never waits for a recorder that is stopped or gone. */
#ifndef JL_CAPTURE_PTRACE_REPORTER_H
#define JL_CAPTURE_PTRACE_REPORTER_H

#include "base/array.h"
#include "capture/ptrace/protocol.h"

/* Fill in the first two. */
struct jl_reporter {
    int channel; /* -1 once the recorder has hung up */
    uint32_t recorder;
    uint64_t sample_until;
    bool is_finishing;
    bool is_away; /* the recorder was found stopped, and has given no order since */
    uint64_t last_ticket, released_ticket;
    uint64_t next_look; /* during a hold, at whether the recorder is stopped */
    JL_ARRAY(struct jl_trace_report) backlog; /* for which the channel has had no room */
    JL_ARRAY(struct jl_trace_order) errands;  /* orders to seize and leave, for the owner to take */
};

void jl_reporter_tell(struct jl_reporter *reporter, struct jl_trace_report report);
/* Tells of a thread that must stay stopped until the recorder has dealt with the report. */
void jl_reporter_begin_hold(struct jl_reporter *reporter, struct jl_trace_report report);
/* Waits until that time at most. Returns whether the recorder has dealt with it, or cannot. */
bool jl_reporter_await_release(struct jl_reporter *reporter, uint64_t until);

/* Takes orders and sends the backlog. Returns at that time, on an order, or on SIGCHLD. */
void jl_reporter_wait(struct jl_reporter *reporter, uint64_t until);

#endif
