/*
 * The perf events that watch a target. On each CPU some take samples, and another tracks
 * mappings, names, forks and exits into a ring of its own, so that a flood of samples cannot push
 * those out. With a BPF program the samples go to that program and not to a ring.
 */
#ifndef JL_CAPTURE_PERF_EVENTS_H
#define JL_CAPTURE_PERF_EVENTS_H

#include "capture/perf_record.h"
#include "capture/perf_ring.h"
#include "capture/procfs.h"
#include "capture/queue.h"
#include "capture/request.h"
#include "capture/source.h"

/* The streams of samples follow that of tracking, one for each event. */
enum {
    JL_STREAM_TRACKING,
    JL_FIRST_SAMPLE_STREAM,
    JL_MAX_STREAMS = JL_FIRST_SAMPLE_STREAM + JL_MAX_SAMPLED_EVENTS
};

static inline uint32_t jl_stream_on_cpu(size_t stream, uint32_t cpu)
{
    return cpu * JL_MAX_STREAMS + (uint32_t)stream;
}

struct jl_copier;

struct jl_perf_options {
    unsigned frequency;
    const struct jl_sampled_event *events; /* at least one */
    size_t event_count;
    const struct jl_copier *copier; /* or NULL */
    bool is_filtered; /* the program knows the targets, so each CPU is sampled, not each thread */
    uint64_t token;   /* if not 0, BPF does the tracking too, and knows our events by it */
};

struct jl_perf_events {
    struct jl_perf_options options;
    struct jl_ids cpus;
    struct jl_perf_stream_set {
        const struct jl_sampled_event *event; /* NULL for tracking */
        struct perf_event_attr attr;
        struct jl_perf_layout layout;
        struct jl_perf_ring *rings; /* one for each of cpus */
        JL_ARRAY(int) descriptors;
    } streams[JL_MAX_STREAMS];
    size_t stream_count;
    JL_ARRAY(int) links; /* to the BPF program */
    struct jl_source_event described[JL_MAX_SAMPLED_EVENTS];
    bool samples_cpus;    /* the timers are the CPUs', not the threads' */
    bool has_free_timers; /* they run whatever a CPU does, so a cgroup's are not such */
    bool may_overlap;     /* a thread may have inherited events and been given its own too */
    bool was_throttled;   /* the kernel held the rate down */
    uint64_t lost;        /* as far as the rings have told */
    uint64_t tracking_lost;
    struct jl_perf_decoded decoded;
    unsigned char scratch[JL_PERF_MAX_RECORD];
};

/* Finds out what the kernel allows, and makes the rings. It watches nothing yet. */
struct jl_perf_events *jl_perf_events_create(struct jl_perf_options options,
                                             struct jl_error *error);
void jl_perf_events_destroy(struct jl_perf_events *events); /* accepts NULL */

/* A command must be held before its exec; the events start there. Others start at once. */
bool jl_perf_events_watch(struct jl_perf_events *events, const struct jl_target *target,
                          struct jl_error *error);
void jl_perf_events_disable(struct jl_perf_events *events);
/* Starts the timers afresh. Those that threads have inherited are not reached. */
void jl_perf_events_set_period(struct jl_perf_events *events, uint64_t period);

void jl_perf_events_drain(struct jl_perf_events *events, struct jl_queue *queue);
/* A ring tells of losses only with its next record. This gives those that it has not told. */
uint64_t jl_perf_events_untold_losses(struct jl_perf_events *events);

/* What the threads' timers and all their inherited copies have counted; 0 if that is no total. */
uint64_t jl_perf_events_cpu_time(const struct jl_perf_events *events);

/* Fills in what is sampled and how often. Call it once the events are watching. */
void jl_perf_events_describe(const struct jl_perf_events *events, struct jl_source_facts *facts);

#endif
