/*
 * The last stop before the pipeline, for every live sampler. It knows which processes and threads
 * the pipeline has been told of, describes any other from /proc before its first event, and keeps
 * time from going backwards.
 */
#ifndef JL_CAPTURE_ROSTER_H
#define JL_CAPTURE_ROSTER_H

#include "base/hash.h"
#include "capture/live.h"

/* Empty when zeroed. */
struct jl_roster {
    struct jl_map threads;   /* tid to pid */
    struct jl_map processes; /* pid to its number of threads */
    uint64_t time;           /* of the last event */
};

/* Changes the event's time if it came too late. */
void jl_roster_deliver(struct jl_roster *roster, const struct jl_event_sink *sink,
                       struct jl_event *event);

/* Describes whichever of the target's threads are running and not yet known. */
void jl_roster_survey(struct jl_roster *roster, const struct jl_event_sink *sink,
                      const struct jl_target *target, uint64_t time);

/* After mapping events were lost: each process is described again at its next event. */
void jl_roster_forget(struct jl_roster *roster);

void jl_roster_deinit(struct jl_roster *roster);

#endif
