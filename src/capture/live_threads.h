/*
 * The one table of a live source's threads and processes. Every event goes out through it. It
 * describes an unknown thread from /proc before its first event, and keeps time from going
 * backwards.
 */
#ifndef JL_CAPTURE_LIVE_THREADS_H
#define JL_CAPTURE_LIVE_THREADS_H

#include "base/hash.h"
#include "capture/request.h"
#include "capture/thread_memory.h"

/*
 * Other modules hang their data on these two, each as one block from malloc that only its owner
 * looks into. The table frees it with the entry.
 */
struct jl_live_process {
    uint32_t pid, thread_count;
    uint32_t parent;   /* 0 unless its fork was seen */
    bool is_described; /* the sink has been told of its mappings */
    struct jl_process_coverage *coverage;
    struct jl_mapping_watch *mappings;
    struct jl_process_tracing *tracing;
};

struct jl_live_thread {
    struct jl_live_process *process;
    uint32_t tid;
    uint32_t creator;    /* 0 unless its fork was seen */
    uint64_t start_time; /* of its fork or exec; 0 if neither was seen */
    bool is_described;
    bool is_traced;               /* our tracer samples it */
    int timer_guard;              /* a descriptor, or -1 */
    struct jl_memory_needs needs; /* of its last walk from live memory */
    struct jl_thread_probe probe; /* use jl_live_thread_probe */
    struct jl_thread_coverage *coverage;
    struct jl_waiter *waiter;
};

struct jl_live_threads {
    struct jl_map by_tid, processes;
    uint64_t time; /* of the last event */
};

struct jl_live_threads *jl_live_threads_create(void);
void jl_live_threads_destroy(struct jl_live_threads *threads);

/* These two give NULL for one that is not known. */
static inline struct jl_live_thread *jl_live_thread(const struct jl_live_threads *threads,
                                                    uint32_t tid)
{
    return jl_map_get_pointer(&threads->by_tid, tid);
}

static inline struct jl_live_process *jl_live_process(const struct jl_live_threads *threads,
                                                      uint32_t pid)
{
    return jl_map_get_pointer(&threads->processes, pid);
}

/* Visits all threads, given a position that begins as 0. Add and remove none meanwhile. */
static inline struct jl_live_thread *jl_live_threads_next(const struct jl_live_threads *threads,
                                                          size_t *position)
{
    return jl_map_next_pointer(&threads->by_tid, position);
}

/* Finds a thread, or adds it without an event. */
struct jl_live_thread *jl_live_threads_add(struct jl_live_threads *threads, uint32_t pid,
                                           uint32_t tid);

/* Opens the thread's files at the first call. */
const struct jl_thread_probe *jl_live_thread_probe(struct jl_live_thread *thread);

/*
 * The sink finds the event's thread in the table, from its fork up to and including its exit.
 * Changes the event's time if it came too late.
 */
void jl_live_threads_deliver(struct jl_live_threads *threads, const struct jl_event_sink *sink,
                             struct jl_event *event);

/* These two describe whichever threads are running and not yet described. */
void jl_live_threads_describe(struct jl_live_threads *threads, const struct jl_event_sink *sink,
                              uint32_t pid);
void jl_live_threads_survey(struct jl_live_threads *threads, const struct jl_event_sink *sink,
                            const struct jl_target *target, uint64_t time);

/* Drops the threads that have ended. Each process is described again at its next event. */
void jl_live_threads_note_loss(struct jl_live_threads *threads);

#endif
