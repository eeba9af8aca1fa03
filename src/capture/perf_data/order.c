#include "capture/perf_data/order.h"

#include <unistd.h>

#include "base/prefetch.h"
#include "capture/perf_data/scratch.h"
#include "support/must.h"

enum {
    CACHE_LINE = 64,
    PREFETCHED_BYTES = 1280,
    MAX_HEAP_BYTES = 64 << 20,
    MAX_QUEUED = 4 << 20, /* past this, the earlier half goes without waiting for a mark */
};

static int compare_queued(const void *first, const void *second)
{
    const struct jl_perf_queued *one = first, *other = second;
    if (one->time != other->time)
        return one->time < other->time ? -1 : 1;
    return one->sequence < other->sequence ? -1 : 1;
}

static void drop_taken(struct jl_perf_order *order)
{
    if (!order->next)
        return;
    order->queue.count -= order->next;
    memmove(order->queue.items, order->queue.items + order->next,
            order->queue.count * sizeof *order->queue.items);
    order->ready -= order->next;
    order->next = 0;
}

static void sort_queue(struct jl_perf_order *order)
{
    drop_taken(order);
    for (size_t i = 1; i < order->queue.count; i++) {
        if (order->queue.items[i].time < order->queue.items[i - 1].time) {
            qsort(order->queue.items, order->queue.count, sizeof *order->queue.items,
                  compare_queued);
            return;
        }
    }
}

static bool move_to_scratch(struct jl_perf_order *order, struct jl_perf_queued *record,
                            struct jl_error *error)
{
    if (!order->has_scratch && (order->scratch = jl_scratch_open(error)) < 0)
        return false;
    order->has_scratch = true;
    if (!order->scratch_count)
        order->scratch_size = 0;
    if (!jl_scratch_write(order->scratch, record->bytes, record->size, order->scratch_size, error))
        return false;
    record->storage = JL_PERF_IN_SCRATCH;
    record->scratch_offset = order->scratch_size;
    order->scratch_size += record->size;
    order->scratch_count++;
    return true;
}

bool jl_perf_order_add(struct jl_perf_order *order, struct jl_perf_queued record,
                       struct jl_error *error)
{
    if (record.storage != JL_PERF_IN_FILE) {
        if (order->heap_bytes < MAX_HEAP_BYTES) {
            record.bytes = jl_must_copy(record.bytes, record.size);
            order->heap_bytes += record.size;
        } else if (!move_to_scratch(order, &record, error)) {
            return false;
        }
    }
    drop_taken(order);
    record.sequence = order->sequence++;
    order->latest = JL_MAX(order->latest, record.time);
    JL_PUSH(&order->queue, record);
    if (order->queue.count == MAX_QUEUED) {
        sort_queue(order);
        order->ready = MAX_QUEUED / 2;
    }
    return true;
}

void jl_perf_order_mark_round(struct jl_perf_order *order)
{
    sort_queue(order);
    while (order->ready < order->queue.count &&
           order->queue.items[order->ready].time <= order->latest_at_mark)
        order->ready++;
    order->latest_at_mark = order->latest;
}

void jl_perf_order_release_all(struct jl_perf_order *order)
{
    sort_queue(order);
    order->ready = order->queue.count;
}

/* A sample's fields and innermost frames, and its last word, which says how much stack is valid. */
static void prefetch(const struct jl_perf_queued *record)
{
    if (record->storage == JL_PERF_IN_SCRATCH)
        return;
    for (size_t offset = 0; offset < JL_MIN(record->size, PREFETCHED_BYTES); offset += CACHE_LINE)
        jl_prefetch_once(record->bytes + offset);
    jl_prefetch_once(record->bytes + record->size - 1);
}

bool jl_perf_order_take(struct jl_perf_order *order, struct jl_perf_queued *record,
                        struct jl_error *error)
{
    free(order->taken_copy);
    order->taken_copy = NULL;
    *record = order->queue.items[order->next++];
    if (order->next < order->queue.count)
        prefetch(&order->queue.items[order->next]);
    if (record->storage == JL_PERF_ON_HEAP) {
        order->taken_copy = (void *)record->bytes;
        order->heap_bytes -= record->size;
    } else if (record->storage == JL_PERF_IN_SCRATCH) {
        uint64_t offset = record->scratch_offset;
        order->scratch_count--;
        record->bytes = order->taken;
        return jl_scratch_read(order->scratch, order->taken, record->size, offset, error);
    }
    return true;
}

void jl_perf_order_deinit(struct jl_perf_order *order)
{
    for (size_t i = order->next; i < order->queue.count; i++)
        if (order->queue.items[i].storage == JL_PERF_ON_HEAP)
            free((void *)order->queue.items[i].bytes);
    free(order->taken_copy);
    JL_ARRAY_FREE(&order->queue);
    if (order->has_scratch)
        close(order->scratch);
}
