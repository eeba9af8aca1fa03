#include "capture/perf_data/delivery.h"

#include "support/must.h"

enum {
    MAX_GROUP = 64,
    DROPPED_BY_FILTER = 1 << 15,
};

bool jl_perf_delivery_wants(uint32_t type)
{
    const uint32_t wanted = 1u << PERF_RECORD_SAMPLE | 1u << PERF_RECORD_MMAP |
                            1u << PERF_RECORD_MMAP2 | 1u << PERF_RECORD_COMM |
                            1u << PERF_RECORD_FORK | 1u << PERF_RECORD_EXIT |
                            1u << PERF_RECORD_LOST | 1u << PERF_RECORD_LOST_SAMPLES |
                            1u << PERF_RECORD_KSYMBOL | 1u << JL_PERF_RECORD_DEFERRED_CHAIN;
    return type < 32 && wanted >> type & 1;
}

static void deliver_one_sample(struct jl_perf_delivery *delivery, const struct jl_event_sink *sink)
{
    const struct jl_perf_decoded *decoded = &delivery->decoded;
    if (decoded->event.sample.event == JL_PERF_NOT_LISTED)
        return;
    if (decoded->cookie && !decoded->event.sample.registers.known)
        jl_deferred_hold(&delivery->deferred, &decoded->event, decoded->cookie, sink);
    else
        sink->deliver(sink->context, &decoded->event);
}

/* When a leader samples its group, each member weighs what it counted since the last sample. */
static void deliver_sample(struct jl_perf_delivery *delivery, const struct jl_perf_attr *leader,
                           const struct jl_event_sink *sink)
{
    struct jl_event *event = &delivery->decoded.event;
    if (delivery->header->is_from_simpleperf)
        event->sample.user_chain.holds_calls = event->sample.kernel_chain.holds_calls = true;
    struct jl_perf_counter counters[MAX_GROUP];
    size_t count =
        jl_perf_counters(&leader->layout, delivery->decoded.counters, counters, MAX_GROUP);
    if (!count)
        deliver_one_sample(delivery, sink);
    for (size_t i = 0; i < count; i++) {
        const struct jl_perf_attr *member = jl_perf_header_attr(delivery->header, counters[i].id);
        uint64_t key = jl_hash_pair(counters[i].id, leader->attr.inherit ? event->tid : 0);
        uint64_t before = JL_MAX(jl_map_get(&delivery->counter_values, key), 1) - 1;
        if (!member || counters[i].value <= before || counters[i].value == UINT64_MAX)
            continue;
        JL_MUST(jl_map_put(&delivery->counter_values, key, counters[i].value + 1));
        event->sample.event = member->layout.event;
        event->sample.weight = counters[i].value - before;
        deliver_one_sample(delivery, sink);
    }
}

/* At its end perf adds totals, with no time, of losses that the kernel may have told already. */
static bool is_new_loss(struct jl_perf_delivery *delivery, bool has_time)
{
    const struct jl_perf_decoded *decoded = &delivery->decoded;
    if (decoded->type == PERF_RECORD_LOST) {
        delivery->lost_on_the_way += decoded->event.lost.count;
        return true;
    }
    if (decoded->misc & DROPPED_BY_FILTER)
        return false;
    if (!has_time)
        delivery->lost_by_totals += decoded->event.lost.count;
    return has_time;
}

bool jl_perf_deliver(struct jl_perf_delivery *delivery, const struct jl_perf_queued *record,
                     const struct jl_event_sink *sink)
{
    const struct jl_perf_attr *attr = &delivery->header->attrs.items[record->attr];
    struct jl_perf_decoded *decoded = &delivery->decoded;
    struct jl_event *event = &decoded->event;
    enum jl_perf_outcome outcome =
        jl_perf_decode(&attr->layout, record->bytes, record->size, decoded);
    if (outcome == JL_PERF_DEFERRED_CHAIN)
        jl_deferred_release(&delivery->deferred, event->tid, decoded->cookie,
                            event->sample.user_chain, sink);
    if (outcome != JL_PERF_EVENT)
        return outcome != JL_PERF_DAMAGED;

    bool has_time = event->time && record->time;
    event->time = record->time ? record->time : delivery->time;
    delivery->time = JL_MAX(delivery->time, event->time);
    switch (event->kind) {
    case JL_EVENT_SAMPLE:
        deliver_sample(delivery, attr, sink);
        return true;
    case JL_EVENT_LOST:
        if (!is_new_loss(delivery, has_time))
            return true;
        break;
    case JL_EVENT_MAPPING:
        jl_perf_header_add_build_id(delivery->header, &event->mapping);
        break;
    case JL_EVENT_EXIT:
        jl_deferred_release(&delivery->deferred, event->tid, 0, (struct jl_chain){0}, sink);
        break;
    default:
        break;
    }
    /* What perf found in /proc has time 0, where the kernel's own records have a real one. */
    event->is_existing |=
        !record->time && attr->layout.has_trailers && attr->layout.sample_type & PERF_SAMPLE_TIME;
    sink->deliver(sink->context, event);
    return true;
}

void jl_perf_delivery_finish(struct jl_perf_delivery *delivery, const struct jl_event_sink *sink)
{
    jl_deferred_finish(&delivery->deferred, sink);
    if (delivery->lost_by_totals > delivery->lost_on_the_way) {
        struct jl_event event = {.kind = JL_EVENT_LOST, .time = delivery->time};
        event.lost.count = delivery->lost_by_totals - delivery->lost_on_the_way;
        sink->deliver(sink->context, &event);
    }
}

void jl_perf_delivery_deinit(struct jl_perf_delivery *delivery)
{
    jl_deferred_finish(&delivery->deferred, NULL);
    jl_map_deinit(&delivery->counter_values);
}
