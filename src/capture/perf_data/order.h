/*
 * Puts records in time order. perf empties each CPU's ring in turn and then marks a round, so a
 * record may go once it is no later than anything that was seen before the last mark but one.
 * Files with no marks are sorted whole. Lasting records are not copied, and the others move to a
 * scratch file when they take too much memory. A zeroed queue is empty.
 */
#ifndef JL_CAPTURE_PERF_DATA_ORDER_H
#define JL_CAPTURE_PERF_DATA_ORDER_H

#include "base/array.h"
#include "capture/perf_record.h"
#include "support/message.h"

enum jl_perf_storage {
    JL_PERF_IN_FILE,
    JL_PERF_ON_HEAP,
    JL_PERF_IN_SCRATCH
};

struct jl_perf_queued {
    uint64_t time, sequence;
    union {
        const unsigned char *bytes;
        uint64_t scratch_offset;
    };
    uint16_t size, attr, stream;
    uint8_t storage;
};

struct jl_perf_order {
    JL_ARRAY(struct jl_perf_queued) queue;
    size_t next, ready; /* queue[next, ready) may go */
    uint64_t sequence, latest, latest_at_mark;
    size_t heap_bytes, scratch_count;
    bool has_scratch;
    int scratch;
    uint64_t scratch_size;
    unsigned char taken[JL_PERF_MAX_RECORD];
    void *taken_copy;
};

/* Add only while none is ready. The bytes are copied unless the storage is JL_PERF_IN_FILE. */
bool jl_perf_order_add(struct jl_perf_order *order, struct jl_perf_queued record,
                       struct jl_error *error);
void jl_perf_order_mark_round(struct jl_perf_order *order);
void jl_perf_order_release_all(struct jl_perf_order *order);

static inline size_t jl_perf_order_ready(const struct jl_perf_order *order)
{
    return order->ready - order->next;
}

/* The time of a ready record, counted from the next. */
static inline uint64_t jl_perf_order_time(const struct jl_perf_order *order, size_t ahead)
{
    return order->queue.items[order->next + ahead].time;
}

/* Takes the next ready record. Its bytes last until another is taken. */
bool jl_perf_order_take(struct jl_perf_order *order, struct jl_perf_queued *record,
                        struct jl_error *error);

void jl_perf_order_deinit(struct jl_perf_order *order);

#endif
