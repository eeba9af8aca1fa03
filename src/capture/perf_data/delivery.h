/* Turns records, by now in time order, into events. All but header starts zeroed. */
#ifndef JL_CAPTURE_PERF_DATA_DELIVERY_H
#define JL_CAPTURE_PERF_DATA_DELIVERY_H

#include "capture/perf_data/deferred.h"
#include "capture/perf_data/header.h"
#include "capture/perf_data/order.h"

struct jl_perf_delivery {
    const struct jl_perf_header *header;
    uint64_t time; /* the latest so far */
    uint64_t lost_on_the_way, lost_by_totals;
    struct jl_map counter_values; /* each plus 1 */
    struct jl_deferred_samples deferred;
    struct jl_perf_decoded decoded;
};

/* Whether records of this type lead to events. */
bool jl_perf_delivery_wants(uint32_t type);

/* False if the record is damaged. */
bool jl_perf_deliver(struct jl_perf_delivery *delivery, const struct jl_perf_queued *record,
                     const struct jl_event_sink *sink);
void jl_perf_delivery_finish(struct jl_perf_delivery *delivery, const struct jl_event_sink *sink);
void jl_perf_delivery_deinit(struct jl_perf_delivery *delivery);

#endif
