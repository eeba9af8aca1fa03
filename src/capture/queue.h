/*
 * Holds events between the kernel's rings and the sink, which may stall for a while, and puts
 * them in time order. Its memory is bounded: what does not fit is counted as lost. It has no lock
 * of its own.
 */
#ifndef JL_CAPTURE_QUEUE_H
#define JL_CAPTURE_QUEUE_H

#include "base/array.h"
#include "capture/event.h"

/* Which of several perf events that may watch one thread gave a record. */
struct jl_origin {
    uint64_t id;     /* the kernel's number for the event; 0 if there can be only one */
    uint32_t stream; /* events of one kind on one CPU have the same */
};

/* The part of a CPU's ring that may be written again once a sample has been delivered. */
struct jl_loan {
    uint64_t end; /* 0: none */
    uint32_t cpu;
    bool holds_first_piece; /* which then is not copied */
};

struct jl_queued {
    struct jl_event event; /* what it points to follows it */
    struct jl_origin origin;
    struct jl_loan loan;
    uint64_t sequence;
    struct jl_queue_block *block;
};

struct jl_queue_batch {
    struct jl_queued **items;
    size_t count, capacity;
};

/* Empty when zeroed, but for the limit. */
struct jl_queue {
    size_t byte_limit, bytes;
    uint64_t sequence;
    uint64_t newest_time;
    uint64_t dropped; /* for the owner to report and clear */
    struct jl_queue_batch waiting;
    struct jl_queue_block *current, *spares;
    size_t spare_count;
};

/* Copies an event and all that it points to. */
void jl_queue_add(struct jl_queue *queue, const struct jl_event *event, struct jl_origin origin);
void jl_queue_add_lent(struct jl_queue *queue, const struct jl_event *sample, struct jl_loan loan);

/* Replaces the batch's contents with the events up to a time, in order. Release each of them. */
void jl_queue_take(struct jl_queue *queue, uint64_t time, struct jl_queue_batch *batch);
void jl_queue_release(struct jl_queue *queue, struct jl_queued *queued);

/* Shows a sink the samples at the start of some events, if it pays. Returns how many there are. */
size_t jl_queue_preview(struct jl_queued *const *events, size_t count,
                        const struct jl_event_sink *sink);

void jl_queue_deinit(struct jl_queue *queue);

#endif
